"""Where a ranked list ends, and who is held back from it."""

import math
from dataclasses import dataclass

import numpy as np

from mailmargin.campaign.profit import Prices
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath


@dataclass(frozen=True)
class ListOptions:
    """The options of `mailmargin campaign score`. Given several cuts, the list ends at the first."""

    top: float | None = None  # A number of rows, or a share of them if below 1.
    budget: float | None = None
    prices: Prices | None = None
    suppress: tuple[StrPath, ...] = ()
    suppress_on: str | None = None
    control: float | None = None  # A number or a share of the rows that make the cut.
    reasons: bool = False
    seed: int = 0
    decimal: str | None = None
    date_order: str | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        for option in ("top", "budget", "control"):
            value = getattr(self, option)
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"--{option} must be above 0, not {value:g}.")
        if self.budget is not None and self.prices is None:
            raise InputError("--budget needs --cost, the cost of one piece.")

    def ranks_by_profit(self, has_amounts: bool) -> bool:
        """Whether to rank and cut by expected profit. A cost beside a budget may be meant for the budget alone."""
        if self.prices is None:
            return False
        return has_amounts or self.prices.revenue is not None or self.budget is None

    def list_length(self, eligible: int, profitable: int | None) -> int:
        lengths = [eligible]
        if profitable is not None:
            lengths.append(profitable)
        if self.top is not None:
            lengths.append(_rows(self.top, eligible))
        if self.budget is not None and self.prices is not None:
            # In binary, 0.3 / 0.1 falls just short of 3.
            lengths.append(int(min(self.budget / self.prices.cost * (1 + 1e-12), eligible)))
        return min(lengths)

    def held_back(self, people: np.ndarray) -> np.ndarray:
        """A random control group among the listed rows. Rows of one person are all in it or all out of it."""
        wanted = _rows(self.control or 0, len(people))
        if wanted == 0:
            return np.zeros(len(people), dtype=bool)
        if wanted >= len(people):
            raise InputError(f"--control would hold back all {len(people):,} rows. Give a share, such as 10%.")
        distinct, first, person = np.unique(people, return_index=True, return_inverse=True)
        # Lots follow the order of the list, so the group does not depend on how people were numbered.
        lots = np.random.default_rng(self.seed).permutation(len(distinct))[np.argsort(np.argsort(first))][person]
        return lots <= np.partition(lots, wanted - 1)[wanted - 1]


def _rows(number_or_share: float, rows: int) -> int:
    return math.ceil(number_or_share * rows - 1e-9) if number_or_share < 1 else int(number_or_share)
