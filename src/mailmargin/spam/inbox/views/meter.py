"""What the filter can be expected to do, and what stands between it and being ready."""

import os
from typing import Any

from mailmargin.spam.inbox.review import Review
from mailmargin.spam.inbox.suggestions import progress, shortage
from mailmargin.spam.results import Prediction
from mailmargin.support.text import printable

_STATUS_FIELDS = (
    "ham",
    "spam",
    "ready",
    "advice",
    "lacking_ham",
    "lacking_spam",
    "own_threshold_blocks",
    "why_no_prediction",
)


def describe_meter(review: Review) -> dict[str, Any]:
    status = review.status
    junk_folder = review.mail.spare_junk_folder() if status.lacking_spam else None
    return {name: getattr(status, name) for name in _STATUS_FIELDS} | {
        "progress": progress(status),
        "prediction": status.prediction and rates(status.prediction),
        "shortage": shortage(review),
        "junk_folder": junk_folder and printable(os.path.basename(junk_folder)),
    }


def rates(prediction: Prediction) -> dict[str, Any]:
    return {rate: getattr(prediction, rate) for rate in ("ham_misfiled", "spam_missed", "unsure")}
