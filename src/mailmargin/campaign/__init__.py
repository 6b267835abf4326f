"""The response model: from last campaign's results to a ranked list of prospects."""

from typing import TYPE_CHECKING

from mailmargin.support.lazy import lazy_exports

if TYPE_CHECKING:
    from mailmargin.campaign.options import FitOptions
    from mailmargin.campaign.response_model import ResponseModel

__all__ = ["FitOptions", "ResponseModel"]
__getattr__ = lazy_exports(__name__, {"FitOptions": "options", "ResponseModel": "response_model"})
