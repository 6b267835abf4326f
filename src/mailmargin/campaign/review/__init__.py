"""After a mailing: what it brought in, and how much of that it caused."""

from mailmargin.campaign.review.figures import Review, review_mailing
from mailmargin.campaign.review.mailing import Mailing, join_mailing

__all__ = ["Mailing", "Review", "join_mailing", "review_mailing"]
