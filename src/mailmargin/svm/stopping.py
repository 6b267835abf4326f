"""When a solver must stop, and why it did."""

import math
import time
from collections.abc import Collection
from enum import StrEnum


class Stop(StrEnum):
    """Why a solver returned. Anything but `CONVERGED` leaves a usable model that is not the optimum."""

    CONVERGED = "converged"
    TIME_LIMIT = "time_limit"
    ITERATION_LIMIT = "iteration_limit"
    STALLED = "stalled"  # Rounding or conditioning keeps the solver from reaching the tolerance.

    @classmethod
    def worst(cls, stops: Collection["Stop"]) -> "Stop":
        """One reason for several solves: they converged only if each did."""
        return next((stop for stop in cls if stop != cls.CONVERGED and stop in stops), cls.CONVERGED)

    @property
    def advice(self) -> str:
        """What to tell a user whose solve ended this way, short of the optimum."""
        if self == Stop.TIME_LIMIT:
            return "The SVM reached its time limit before it converged. Allow more time, or lower C."
        ending = "reached its iteration limit" if self == Stop.ITERATION_LIMIT else "stalled"
        return f"The SVM {ending} before it converged. Scale the columns to about -1..1, or lower C (or raise nu)."


class Budget:
    """Limits that a solver checks between compiled chunks. The clock starts here, so several solves can share it."""

    def __init__(self, seconds: float | None = None, iterations: int | None = None) -> None:
        self.deadline = math.inf if seconds is None else time.monotonic() + seconds
        self.iterations = math.inf if iterations is None else iterations

    def spent(self, iterations: int = 0) -> Stop | None:
        """The limit that a solve of `iterations` so far has reached, if any."""
        if iterations >= self.iterations:
            return Stop.ITERATION_LIMIT
        return Stop.TIME_LIMIT if time.monotonic() >= self.deadline else None
