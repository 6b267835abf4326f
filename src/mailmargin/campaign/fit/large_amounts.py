"""Limiting the pull of an amount so large that no other mailing can count on one like it."""

import numpy as np

from mailmargin.campaign.results import Finding

_TIMES_THE_HIGH = 5  # Times the 99th percentile. Even a skewed list of gifts seldom has one beyond this.
_TELLING_SHARE = 0.02  # Of all the money. A smaller amount hardly moves a forecast, however rare it is.
_FEWEST_AMOUNTS = 5  # Among fewer, none can be called unusual.
_ROWS_NAMED = 5  # In one message.


def limit_pull(
    name: str, amounts: np.ndarray, row_numbers: np.ndarray, cap: float | None
) -> tuple[np.ndarray, list[Finding]]:
    """`amounts`, with none beyond `cap`. Without a cap, an outlier counts as the largest of the other amounts."""
    sizes = np.abs(np.nan_to_num(amounts))
    limit = _largest_usual(sizes) if cap is None else cap
    beyond = np.flatnonzero(sizes > limit)
    if not len(beyond):
        return amounts, []
    largest = beyond[np.argsort(-sizes[beyond])][:_ROWS_NAMED]
    named = ", ".join(f"{amounts[row]:,.2f} in row {row_numbers[row]:,}" for row in largest)
    who = "One row holds" if len(beyond) == 1 else f"{len(beyond):,} rows hold"
    message = (
        f"{who} {sizes[beyond].sum() / sizes.sum():.0%} of {name!r}: {named}. The model and its figures count no "
        f"amount above {limit:,.2f}. --amount-cap sets another limit."
    )
    return np.clip(amounts, -limit, limit), [Finding(name, "suspicious" if cap is None else "note", message)]


def _largest_usual(sizes: np.ndarray) -> float:
    ordered = np.sort(sizes[sizes > 0])
    if len(ordered) < _FEWEST_AMOUNTS:
        return np.inf
    # In a short list the 99th percentile is itself one of the outliers, so stay below the two largest.
    high = ordered[-3 - len(ordered) // 100]
    fence = max(_TIMES_THE_HIGH * high, _TELLING_SHARE * ordered.sum())
    return float(ordered[ordered <= fence][-1])
