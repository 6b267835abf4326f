"""What can be asked of `campaign prepare`."""

from collections.abc import Sequence
from dataclasses import dataclass

from mailmargin.campaign.options import check_spelling_options
from mailmargin.support.errors import InputError


@dataclass(frozen=True)
class PrepareOptions:
    """The options of `mailmargin campaign prepare` that name no table, by the same names."""

    id: str
    date: str
    as_of: object  # A date, or its text.
    amount: str | None = None
    order: str | None = None
    shares: Sequence[str] | None = None  # None finds them by their names.
    window: int | None = None
    decimal: str | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        check_spelling_options(self.decimal, self.date_order)
        if isinstance(self.shares, str):
            object.__setattr__(self, "shares", (self.shares,))
        if self.window is not None and self.window < 1:
            raise InputError(f"--window is a number of days, 1 or more, not {self.window}.")
