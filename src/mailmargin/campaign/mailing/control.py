"""The control group: who is held back from a mailing, and how small an effect that can show."""

import math
import zlib
from collections.abc import Sequence

import numpy as np
import polars as pl

from mailmargin.campaign.columns.mailing_day import read_day
from mailmargin.campaign.mailing.list_options import ListOptions
from mailmargin.campaign.tables.names import optional_column
from mailmargin.support.errors import InputError

_DETECTABLE_ERRORS = 2.8  # Standard errors of an effect that a two-sided 5% test finds four times in five.
_USEFUL_EFFECT = 0.25  # The share of the responses caused by the mailing that a control group should be able to show.


def control_seed(options: ListOptions, columns: Sequence[str]) -> int:
    """--seed, or else the day of the mailing, which is all that tells a new campaign from a rerun."""
    if options.seed is not None:
        return options.seed
    if options.as_of is None or optional_column(columns, options.as_of):
        return 0
    return max(read_day(options.as_of, options.date_order) or 0, 0)


def seed_note(seed: int) -> str:
    return (
        f"The control group was drawn with --seed {seed}, so a rerun holds back the same people. Another mailing "
        "needs its own --seed, or its own date for --as-of, or they are held back again."
    )


def draw_lots(names: pl.Series, seed: int) -> np.ndarray:
    """A number from 0 to 1 for each name. It depends only on the name and the seed, so a rerun draws the same."""
    # Polars' own hash may change between its versions. CRC-32 does not, and SplitMix64's steps scatter it evenly.
    lots = np.fromiter(map(zlib.crc32, names.cast(pl.Binary).to_list()), np.uint64, len(names))
    lots += np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        lots = (lots ^ (lots >> np.uint64(shift))) * np.uint64(factor)
    return (lots >> np.uint64(11)) / 2.0**53


def held_back(lots: np.ndarray, control: float) -> np.ndarray:
    """Of the rows that make the cut: for a share, those whose lots fall below it; for a number, the lowest lots."""
    if control < 1:
        chosen = lots < control
    elif control < len(lots):
        chosen = lots <= np.partition(lots, int(control) - 1)[int(control) - 1]
    else:
        chosen = np.ones(len(lots), dtype=bool)
    if len(lots) and chosen.all():
        raise InputError(f"--control would hold back all {len(lots):,} rows. Give a share, such as 10%.")
    return chosen


def control_advice(mailed: int, controls: int, expected_responses: float) -> str:
    """What a control group of this size can show, and the size that would show `_USEFUL_EFFECT`."""
    listed = mailed + controls
    rate = min(max(expected_responses / mailed, 1e-9), 1 - 1e-9)
    # The least effect that shows, as a share of the responses, is the root of this times (1/mailed + 1/controls).
    spread = _DETECTABLE_ERRORS**2 * (1 - rate) / rate
    room = 1 - 4 * spread / (_USEFUL_EFFECT**2 * listed)
    aim = f"to show that it causes {_USEFUL_EFFECT:.0%} of the responses"
    if room < 0:
        size = f"The list is too short for any control group {aim}."
    else:
        needed = max(math.ceil(listed / 2 * (1 - math.sqrt(room))), 1)
        size = f"It takes --control {needed} {aim}." if needed > controls else ""
    if not controls:
        return f"Only a control group can tell what the mailing causes. {size}"
    least = math.sqrt(spread * (1 / mailed + 1 / controls))
    if least >= 1:
        return f"A control group of {controls:,} is too small to show what the mailing causes. {size}"
    shows = (
        f"A control group of {controls:,} should show the mailing's effect if it causes {least:.0%} of the responses"
    )
    return f"{shows} or more. {size}".strip()
