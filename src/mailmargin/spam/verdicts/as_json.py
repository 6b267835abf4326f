"""Results as JSON, the same from the commands, the HTTP API and the inbox page."""

import math
from collections.abc import Mapping
from datetime import date
from typing import Any

from mailmargin.spam.results import Verdict


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    return {
        "margin": verdict.margin,
        "probability": verdict.probability,
        "verdict": verdict.label,
        "reason": verdict.reason,
    }


def json_safe(value: Any) -> Any:
    """`value` as JSON can hold it: named tuples become objects, times become text, and infinity and NaN become null.

    Infinity is the spam threshold of a filter that is too young to call anything spam.
    """
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {name: json_safe(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [json_safe(part) for part in value]
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
