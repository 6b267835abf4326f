"""From a table of prospects of any size to the ranked list that goes to the mailing house."""

from mailmargin.campaign.mailing.cuts import ListOptions
from mailmargin.campaign.mailing.writing import ListSummary, write_list

__all__ = ["ListOptions", "ListSummary", "write_list"]
