"""Finding columns that know the outcome too well, because they were filled in after it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mailmargin.campaign.columns.bands import Bands
from mailmargin.campaign.results import Finding
from mailmargin.ranking.roc import auc

_LEAKING_AUC = 0.96  # No honest column of a response table comes near this by itself.
_SUSPICIOUS_AUC = 0.8  # Better than most whole response models.
_STANDING_OUT_AUC = 0.7  # Enough to be pointed out, if no other column comes near.
_STANDING_OUT_RATIO = 1.2  # Of its AUC's lead over chance to that of the next column.
_MOST_SUSPECTS = 3  # Columns. More warnings would not be read.
_FEWEST_TELLING_ROWS = 20  # Fewer rows can all have one outcome by chance.


class Strength(NamedTuple):
    column: str
    auc: float
    leak: str | None  # Why it gives the outcome away.


def measure_strength(bands: Bands, values: np.ndarray, truth: np.ndarray) -> Strength:
    area = max(_band_auc(bands.of(values), truth), 0.5 if bands.cuts is None else _order_auc(values, truth))
    leak = f"by itself it has an AUC of {area:.2f}" if area >= _LEAKING_AUC else _one_sided(bands)
    return Strength(bands.column, area, leak)


def leak_finding(strength: Strength) -> Finding:
    message = (
        f"Left out {strength.column!r}: it gives the outcome away ({strength.leak}). "
        "If it is known before mailing, add --keep."
    )
    return Finding(strength.column, "leak", message)


def suspicious_findings(strengths: Sequence[Strength]) -> list[Finding]:
    """Of the columns in use, those that are too good to take on trust."""
    ranked = sorted(strengths, key=lambda strength: -strength.auc)
    suspects = [strength for strength in ranked[:_MOST_SUSPECTS] if strength.auc >= _SUSPICIOUS_AUC]
    if not suspects and len(ranked) > 1:
        clear_of_the_next = 0.5 + _STANDING_OUT_RATIO * (ranked[1].auc - 0.5)
        if ranked[0].auc >= max(_STANDING_OUT_AUC, clear_of_the_next):
            suspects = ranked[:1]
    return [
        Finding(
            suspect.column,
            "suspicious",
            f"{suspect.column!r} is suspiciously strong: by itself it has an AUC of {suspect.auc:.2f}. "
            "If it is not known before mailing, fit again with --drop.",
        )
        for suspect in suspects
    ]


def _band_auc(band: np.ndarray, truth: np.ndarray) -> float:
    """Each half of the rows is ranked by the other half's response rates, or many small bands would look strong."""
    count = int(band.max()) + 1
    halves = np.empty((2, 2, count))  # Rows by half, outcome and band.
    for outcome, members in enumerate((band[~truth], band[truth])):
        halves[:, outcome] = [np.bincount(members[half::2], minlength=count) for half in range(2)]
    areas = []
    for (others, responders), learnt in zip(halves, halves[::-1], strict=True):
        rates = (learnt[1] + truth.mean()) / (learnt.sum(axis=0) + 1)
        areas.append(_grouped_auc(rates, responders, others))
    return float(np.mean(areas))


def _order_auc(values: np.ndarray, truth: np.ndarray) -> float:
    """The AUC of the number itself, in either direction, with gaps lowest. It sees a threshold inside a band."""
    filled = np.where(np.isnan(values), -np.inf, values)
    distinct, rows = np.unique(filled, return_counts=True)
    responders = np.bincount(np.searchsorted(distinct, filled[truth]), minlength=len(distinct))
    area = _grouped_auc(distinct, responders, rows - responders)
    return max(area, 1 - area)


def _grouped_auc(scores: np.ndarray, responders: np.ndarray, others: np.ndarray) -> float:
    """The AUC of groups of rows, from each group's score and its counts."""
    return auc(np.repeat([True, False], len(scores)), np.tile(scores, 2), np.concatenate([responders, others]))


def _one_sided(bands: Bands) -> str | None:
    """A visit or an order is blank or zero for most rows, and either all responders have one or only they do."""
    usual = int(np.argmax(bands.rows))
    rows, responders = bands.rows.sum(), bands.responders.sum()
    other_rows, other_responders = rows - bands.rows[usual], responders - bands.responders[usual]
    all_responded = other_responders >= 0.995 * other_rows
    log_chance_of_that = other_rows * np.log(responders / rows)
    if other_rows >= _FEWEST_TELLING_ROWS and all_responded and log_chance_of_that < -20:
        return f"all who are not {bands.labels[usual]!r} responded"
    if bands.rows[usual] >= 0.75 * rows and responders >= _FEWEST_TELLING_ROWS and not bands.responders[usual]:
        return f"none of the {bands.rows[usual] / rows:.0%} who are {bands.labels[usual]!r} responded"
    return None
