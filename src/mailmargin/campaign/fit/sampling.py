"""Tables that are a sample of the list: how many customers each row stands for."""

import numpy as np
import polars as pl

from mailmargin.campaign.columns.outcome import read_numbers
from mailmargin.campaign.columns.survey import Habits
from mailmargin.campaign.options import FitOptions
from mailmargin.campaign.results import Finding
from mailmargin.campaign.tables.names import name_words
from mailmargin.support.errors import InputError

_WEIGHT_WORDS = {"weight", "weights", "wt", "wgt", "sampleweight", "samplingweight"}
_UNLIKELY_RATE = 0.4  # Few mailings draw this share of responses, and many samples are made to.


def read_weights(column: pl.Series, decimal: str | None, habits: Habits) -> np.ndarray:
    """Sampling weights, scaled to a mean of 1."""
    weights = read_numbers(column, Habits(decimal), habits).values
    if unusable := np.count_nonzero(~(weights > 0)):
        raise InputError(
            f"{unusable:,} cells of {column.name!r} are not numbers above 0. "
            "A sampling weight says how many customers its row stands for."
        )
    return weights / weights.mean()


def within_outcomes(weights: np.ndarray, truth: np.ndarray) -> np.ndarray | None:
    """The weights with a mean of 1 among responders, and among the others. None if that makes them all equal.

    What is taken out is the true response rate, which moves every log-odds alike and so needs no weights to fit.
    """
    relative = weights / np.where(truth, weights[truth].mean(), weights[~truth].mean())
    return None if np.allclose(relative, 1) else relative


def undeclared_weight(frame: pl.DataFrame, truth: np.ndarray, options: FitOptions) -> Finding | None:
    """A column that is named as a weight, and is lower for the usual responder than for any other row."""
    if options.weight is not None or options.true_rate is not None:
        return None
    for name in frame.columns:
        if name in (*options.roles, *options.drop, *options.keep) or not _WEIGHT_WORDS & set(name_words(name)):
            continue
        weights = read_numbers(frame[name], Habits(options.decimal or "."), Habits()).values
        if (weights > 0).all() and np.median(weights[truth]) < weights[~truth].min():
            message = (
                f"{name!r} is taken as a sampling weight, which makes the true response rate "
                f"{np.average(truth, weights=weights):.2%}. If it is not one, fit again with --drop."
            )
            return Finding(name, "note", message)
    return None


def sampling_question(options: FitOptions, truth: np.ndarray) -> list[Finding]:
    if options.true_rate is not None or truth.mean() < _UNLIKELY_RATE:
        return []
    message = (
        f"{truth.mean():.0%} of the rows of {options.target!r} are responses. Were responders oversampled? If so, "
        "every probability and profit is too high: fit again with --true-rate or --weight."
    )
    return [Finding(options.target, "suspicious", message)]
