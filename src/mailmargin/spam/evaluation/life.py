"""The life protocol: train on the opening mail, deliver the rest a day at a time, and correct only some mistakes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mailmargin.support.errors import InputError

OPENING = 200  # Messages of each label to train on, or half of the rarer label if that is less.
DAY = 100  # Messages that are delivered before the owner looks at them.


class Habit(NamedTuple):
    """The chance that the owner corrects each kind of mistake. These are assumptions, not measurements of people."""

    drags: float  # Missed spam, to Junk.
    rescues: float  # Misfiled ham, out of Junk.


HABITS = {"typical": Habit(0.5, 0.25), "junk-only": Habit(1.0, 0.0), "idle": Habit(0.0, 0.0)}


class Day(NamedTuple):
    rows: np.ndarray
    truth: np.ndarray
    is_noticed: np.ndarray  # Whether the owner would correct the message, were it misjudged.

    def corrected(self, junked: Sequence[bool]) -> list[int]:
        """The rows that the owner corrects, given which of the day's messages went to Junk."""
        return self.rows[self.is_noticed & (self.truth != junked)].tolist()


def opening_length(truth: np.ndarray) -> int:
    """How many of the first messages it takes to have enough of each label."""
    spam, ham = np.cumsum(truth), np.cumsum(~truth)
    wanted = min(OPENING, spam[-1] // 2, ham[-1] // 2)
    length = int(np.argmax(np.minimum(spam, ham) >= wanted)) + 1
    if len(set(truth[length:])) < 2:
        raise InputError(
            f"After the first {length:,} messages, which it takes to train, the mail does not hold both spam and ham. "
            "Give mail of both kinds from the same months, or try --protocol holdout."
        )
    return length


def days(truth: np.ndarray, first: int, habit: Habit, seed: int) -> list[Day]:
    """The draw is fixed for each message, so that two filters meet the same owner."""
    is_noticed = np.random.default_rng(seed).random(len(truth)) < np.where(truth, habit.drags, habit.rescues)
    stretches = (np.arange(start, min(start + DAY, len(truth))) for start in range(first, len(truth), DAY))
    return [Day(rows, truth[rows], is_noticed[rows]) for rows in stretches]
