"""What a response model hands back."""

from typing import NamedTuple

import numpy as np


class Finding(NamedTuple):
    """Something about a column that the analyst should know. `message` is a whole sentence that names it."""

    column: str
    kind: str  # Left out: id, leak, constant, text or ours. Kept: suspicious, unreadable or note.
    message: str


class Prediction(NamedTuple):
    score: np.ndarray  # Log-odds of responding, at the true response rate; or, where there is one, the uplift.
    probability: np.ndarray  # Of responding, if mailed.
    amount: np.ndarray | None  # What the customer is expected to spend if they respond.
    unreadable: dict[str, int]  # By column, the cells that made no sense and were read as gaps.
    uplift: np.ndarray | None = None  # With a control group: the part of `probability` that a piece causes.


class Arms(NamedTuple):
    """What held-out rows have besides, where a control group was not mailed."""

    mailed: np.ndarray
    propensity: np.ndarray  # The chance of being mailed.
    chance: np.ndarray  # Of a response, over both groups.
    uplift: np.ndarray


class HeldOut(NamedTuple):
    """Rows with known outcomes, each scored by a model that had not seen it."""

    truth: np.ndarray
    score: np.ndarray
    probability: np.ndarray
    baseline: np.ndarray  # The log-odds of a plain logistic regression.
    amount: np.ndarray | None  # What was spent: 0 without a response.
    expected_amount: np.ndarray | None
    trained_rows: int  # How many are training rows, which carry their scores from cross-validation.
    weight: np.ndarray | None = None  # How many customers each row stands for, with a mean of 1.
    rival: np.ndarray | None = None  # The score that `--against` names.
    arms: Arms | None = None

    @property
    def uplift(self) -> np.ndarray | None:
        return None if self.arms is None else self.arms.uplift


class Level(NamedTuple):
    """One category, or one range of a number, in the training rows."""

    label: str
    rows: int
    response_rate: float  # At the true response rate.
    effect: float  # On the log-odds or the uplift, against the average customer, with the other columns held still.


class Driver(NamedTuple):
    column: str
    importance: float  # Its share of all the columns' effects.
    levels: list[Level]


class Drift(NamedTuple):
    column: str
    stability: float  # The population stability index: 0.1 is a shift, and 0.25 a large one.
    message: str
