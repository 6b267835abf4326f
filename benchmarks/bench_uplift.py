"""`fit --treated` beside causalml's S-, T- and X-learners on LightGBM, over repeated splits."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

from benchmarks.data import Unavailable
from benchmarks.experiments import EXPERIMENTS, Split
from benchmarks.harness import print_table, timed
from mailmargin.campaign import FitOptions, ResponseModel
from mailmargin.campaign.fit.dataset import prepare
from mailmargin.ranking.lift import top_totals
from mailmargin.support.cores import usable_cores

DEPTHS = np.linspace(0, 1, 101)
# LightGBM's defaults overfit an effect this faint, so the peers also run with small, slow trees.
SETTINGS = {"default": {}, "tuned": {"num_leaves": 8, "learning_rate": 0.04, "min_child_samples": 100}}
PEERS = [(learner, settings) for settings in SETTINGS for learner in "STX"]


def qini_area(split: Split, scores: np.ndarray) -> float:
    """Extra responses per 1,000 customers over mailing at random, averaged over all depths."""
    effect = split.effect
    if effect is None:
        mailed, responded = (split.test[name].to_numpy() for name in ("mailed", "responded"))
        effect = np.where(mailed, 1 / mailed.mean(), -1 / (1 - mailed.mean())) * (responded - responded.mean())
    curve = top_totals(effect, scores, DEPTHS, np.ones(len(scores)))
    return 1000 * float(np.mean(curve - DEPTHS * curve[-1]))


def ours(split: Split) -> tuple[float, np.ndarray]:
    seconds, model = timed(partial(ResponseModel.fit, split.train, target="responded", treated="mailed"))
    return seconds, model.predict(split.test).uplift


def plain_response(split: Split) -> tuple[float, np.ndarray]:
    mailed = split.train.filter("mailed").drop("mailed")
    seconds, model = timed(partial(ResponseModel.fit, mailed, target="responded", method="svm"))
    return seconds, model.predict(split.test).score


def causalml(learner: str, settings: str, split: Split) -> tuple[float, np.ndarray]:
    """It is handed numbers, and the true share that was mailed."""
    try:
        from causalml.inference import meta
    except ImportError as error:
        raise Unavailable("needs the package causalml") from error
    from lightgbm import LGBMClassifier, LGBMRegressor

    both = pl.concat([split.train, split.test]).drop("mailed", "responded")
    matrix = both.to_dummies(pl.selectors.string()).to_numpy().astype(np.float32)
    train, test = np.split(matrix, [split.train.height])
    mailed, responded = (split.train[name].to_numpy().astype(int) for name in ("mailed", "responded"))
    given = SETTINGS[settings] | {"verbose": -1, "n_jobs": usable_cores()}
    if learner == "X":
        model = meta.BaseXClassifier(outcome_learner=LGBMClassifier(**given), effect_learner=LGBMRegressor(**given))
    else:
        model = {"S": meta.BaseSClassifier, "T": meta.BaseTClassifier}[learner](learner=LGBMClassifier(**given))
    warnings.filterwarnings("ignore", "X does not have valid feature names")
    seconds, _ = timed(partial(model.fit, X=train, treatment=mailed, y=responded, p=np.full(len(train), mailed.mean())))
    return seconds, model.predict(test, p=np.full(len(test), mailed.mean())).ravel()


def learning_seconds(split: Split) -> float:
    """Our time once the cells are numbers, which is where the peers start."""
    prepared = prepare(split.train, FitOptions("responded", treated="mailed"))
    return timed(partial(ResponseModel.fit_prepared, prepared), 3)[0]


def measure(make: Callable[[int], Split], splits: int) -> np.ndarray:
    """(Qini area, seconds) by split and method."""
    methods = [ours, plain_response, *(partial(causalml, *peer) for peer in PEERS)]
    figures = []
    for split in map(make, range(splits)):
        figures.append([(qini_area(split, scores), seconds) for seconds, scores in (fit(split) for fit in methods)])
    return np.array(figures)


def _rows(splits: int) -> Iterator[list[str]]:
    measure(next(iter(EXPERIMENTS.values())), 1)  # Loads the libraries and the compiled code.
    for name, make in EXPERIMENTS.items():
        areas, seconds = measure(make, splits).T
        best = 2 + int(np.argmax(areas[2:].mean(axis=1)))
        lead = areas[0] - areas[best]
        yield [
            name,
            f"{areas[0].mean():.2f} in {np.median(seconds[0]):.2f} s ({learning_seconds(make(0)):.2f})",
            f"{areas[1].mean():.2f}",
            f"{areas[best].mean():.2f} in {np.median(seconds[best]):.2f} s ({', '.join(PEERS[best - 2])})",
            f"{lead.mean():+.2f} ± {lead.std(ddof=1) / np.sqrt(splits):.2f}",
            f"{np.median(seconds[2:], axis=1).sum():.1f} s",
        ]


def run(full: bool) -> None:
    headers = ["Experiment", "`--treated`", "Plain response", "Best of causalml", "Lead", "All six"]
    print_table("Qini area per 1,000 customers, and time to fit", headers, _rows(20 if full else 5))
