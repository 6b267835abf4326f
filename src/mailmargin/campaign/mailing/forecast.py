"""What a list is expected to bring, with a range for chance and for the error of the model's own level."""

from typing import NamedTuple

import numpy as np

from mailmargin.campaign.profit import Past, Prices
from mailmargin.ranking.intervals import Estimate, normal_interval
from mailmargin.support.text import count

_FEWEST_RESPONDERS = 30  # Among the past rows that stand for a list. Fewer would not show how totals scatter.


class Scatter(NamedTuple):
    """How far real totals fell from expected ones, among past customers ranked as high as those on the list."""

    dispersion: float  # The variance of a real total, per unit of its expected value.
    level_error: float  # The standard error of the model's level, as a share of it.

    @classmethod
    def of(cls, expected: np.ndarray, real: np.ndarray, weights: np.ndarray) -> "Scatter":
        total = max(float(weights @ np.abs(expected)), 1e-12)
        misses = real - expected
        return cls(float(weights @ misses**2) / total, float(np.linalg.norm(weights * misses)) / total)

    def around(self, total: float, less: float = 0.0) -> Estimate:
        variance = self.dispersion * abs(total) + (self.level_error * total) ** 2
        return normal_interval(total - less, np.sqrt(variance))


class Forecast(NamedTuple):
    responses: Estimate
    profit: Estimate | None
    kind: str = ""  # "extra ", if these are only what the mailing causes.

    def sentences(self) -> list[str]:
        expected = count(round(self.responses.value), f"{self.kind}response")
        ranges = f"{self.responses.low:,.0f} to {self.responses.high:,.0f} responses"
        if self.profit is not None:
            expected += f" and {'an extra' if self.kind else 'a'} profit of {self.profit.value:,.0f}"
            ranges += f", and {self.profit.low:,.0f} to {self.profit.high:,.0f} in profit"
        return [
            f"The model expects {expected} from this list.",
            f"If customers behave as they did before, the 95% range is {ranges}.",
        ]


class Forecaster:
    def __init__(self, past: Past, prices: Prices | None, least_merit: float) -> None:
        """`least_merit` is that of the list's last row."""
        responders = np.sort(past.merit[past.responded])[-_FEWEST_RESPONDERS:]
        self._may_be_negative = past.is_caused
        alike = past.merit >= min(least_merit, responders[0])
        weights = past.weights[alike]
        self._responses = Scatter.of(past.chance[alike], past.responses[alike], weights)
        self._cost = prices.cost if prices else 0.0
        self._income = None
        if past.profit is not None:
            self._income = Scatter.of(past.merit[alike] + self._cost, past.profit[alike] + self._cost, weights)

    def responses(self, expected: float) -> Estimate:
        estimate = self._responses.around(expected)
        return estimate if self._may_be_negative else estimate._replace(low=max(estimate.low, 0.0))

    def profit(self, expected: float, pieces: int) -> Estimate:
        """The cost of the pieces is certain, and only the income scatters."""
        assert self._income is not None
        cost = pieces * self._cost
        return self._income.around(expected + cost, less=cost)
