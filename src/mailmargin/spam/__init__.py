"""The spam filter: `Filter` for one owner's mail, `Filters` for a server with many users."""

from typing import TYPE_CHECKING

from mailmargin.support.lazy import lazy_exports

if TYPE_CHECKING:
    from mailmargin.spam.filter import Filter
    from mailmargin.spam.message import Message, read_message
    from mailmargin.spam.results import (
        Contribution,
        Explanation,
        Label,
        MeaningStatus,
        Prediction,
        RecentMail,
        Record,
        Resemblance,
        Scored,
        Settings,
        Status,
        StoreError,
        Thresholds,
        Training,
        UserSummary,
        Verdict,
    )
    from mailmargin.spam.store import default_home
    from mailmargin.spam.users import Filters

__all__ = [
    "Contribution",
    "Explanation",
    "Filter",
    "Filters",
    "Label",
    "MeaningStatus",
    "Message",
    "Prediction",
    "RecentMail",
    "Record",
    "Resemblance",
    "Scored",
    "Settings",
    "Status",
    "StoreError",
    "Thresholds",
    "Training",
    "UserSummary",
    "Verdict",
    "default_home",
    "read_message",
]

__getattr__ = lazy_exports(
    __name__,
    dict.fromkeys(__all__, "results")
    | {
        "Filter": "filter",
        "Filters": "users",
        "Message": "message",
        "read_message": "message",
        "default_home": "store",
    },
)
