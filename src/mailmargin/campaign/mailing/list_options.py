"""What can be asked of a list: who is left out, where it ends, and how it is written."""

import math
from dataclasses import dataclass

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
    suppress_on: tuple[str, ...] = ()
    suppress_sheet: str | None = None
    suppress_encoding: str | None = None
    id: str | None = None  # In place of the model's.
    keep_repeats: bool = False
    one_per: tuple[str, ...] = ()
    control: float | None = None  # A number or a share of the rows that make the cut.
    seed: int | None = None  # Of the control group. By default, the day of the mailing.
    decimal: str | None = None
    date_order: str | None = None
    as_of: str | None = None
    scheduler: str | None = None
    reasons: bool = False
    columns: tuple[str, ...] = ()
    out_separator: str | None = None

    def __post_init__(self) -> None:
        for option in ("top", "budget", "control"):
            value = getattr(self, option)
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"--{option} must be above 0, not {value:g}.")
        if self.budget is not None and self.prices is None:
            raise InputError("--budget needs --cost, the cost of one piece.")
        if self.suppress_on and not self.suppress:
            raise InputError("--suppress-on needs --suppress, the do-not-mail list.")

    def profit_prices(self, has_amounts: bool) -> Prices | None:
        """The prices by which to rank and cut. A cost beside a budget may be meant for the budget alone."""
        if self.prices is None or has_amounts or self.prices.revenue is not None:
            return self.prices
        return None if self.budget is not None and self.prices == Prices(self.prices.cost) else self.prices

    def most_rows(self, eligible: int) -> int:
        """How many of these rows --top and --budget allow."""
        lengths = [eligible]
        if self.top is not None:
            lengths.append(math.ceil(self.top * eligible - 1e-9) if self.top < 1 else int(self.top))
        if self.budget is not None and self.prices is not None:
            # In binary, 0.3 / 0.1 falls just short of 3.
            lengths.append(int(min(self.budget / self.prices.cost * (1 + 1e-12), eligible)))
        return min(lengths)
