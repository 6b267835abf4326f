"""Fitting the response model, beside tuned LightGBM and CatBoost. With --full, also a 250,994 x 577 file."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import data
from benchmarks.harness import MAILMARGIN, measured_command, print_table, timed
from benchmarks.mailing_shape import mailing
from mailmargin.campaign import FitOptions, ResponseModel
from mailmargin.campaign.fit.dataset import prepare
from mailmargin.campaign.models.training_rows import Rows
from mailmargin.campaign.tables import read_table
from mailmargin.ranking.folds import assign_folds
from mailmargin.ranking.roc import auc
from mailmargin.support.cores import usable_cores

TABLES = ("coil2000", "bank", "hillstrom", "hillstrom_visit", "insurance_offer", "donors", "charles", "tayko", "adult")
TUNED = {
    "objective": "binary",
    "learning_rate": 0.04,
    "num_leaves": 8,
    "min_data_in_leaf": 30,
    "feature_fraction": 0.5,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 10,
    "cat_smooth": 50,
    "cat_l2": 50,
    "verbose": -1,
}


def tuned_lightgbm(rows: Rows) -> Callable[[np.ndarray], np.ndarray]:
    """Five fold models, each stopped early on its own fold, averaged."""
    import lightgbm

    settings, folds = TUNED | {"num_threads": usable_cores()}, assign_folds(rows.truth, 5)
    categories = np.flatnonzero(rows.levels).tolist()
    whole = lightgbm.Dataset(rows.values, rows.truth, categorical_feature=categories, params=settings)
    boosters = []
    for fold in range(5):
        training, held_out = (whole.subset(np.flatnonzero(part).tolist()) for part in (folds != fold, folds == fold))
        stop = lightgbm.early_stopping(50, verbose=False)
        boosters.append(lightgbm.train(settings, training, 2000, [held_out], callbacks=[stop]))
    return lambda values: np.mean([booster.predict(values, raw_score=True) for booster in boosters], axis=0)


def default_catboost(rows: Rows) -> Callable[[np.ndarray], np.ndarray]:
    import catboost
    import pandas as pd

    categories = np.flatnonzero(rows.levels).tolist()

    def frame(values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values).fillna(dict.fromkeys(categories, -1)).astype(dict.fromkeys(categories, int))

    model = catboost.CatBoostClassifier(verbose=False, allow_writing_files=False, thread_count=usable_cores())
    model.fit(frame(rows.values), rows.truth, cat_features=categories)
    return lambda values: model.predict_proba(frame(values))[:, 1]


def measure(name: str, peers: list[Callable]) -> list[tuple[float, float]]:
    """Test AUC and seconds. Our time includes reading the cells' text, and the peers are handed numbers."""
    facts = data.table(name)
    training, test = read_table(facts["train"]), read_table(facts["test"])
    options = {option: facts[option] for option in ("target", "positive", "id", "drop")}
    prepared = prepare(training, FitOptions(**options))
    later, _ = prepared.labelled(test)
    figures = []
    for method in ("auto", "svm"):
        seconds, model = timed(partial(ResponseModel.fit, training, method=method, **options))
        figures.append((auc(later.truth, model.predict(test).score), seconds))
    for peer in peers:
        seconds, score = timed(partial(peer, prepared.rows))
        figures.append((auc(later.truth, score(later.values)), seconds))
    return figures


def nine_tables(peers: list[Callable]) -> Iterator[list[str]]:
    measure("charles", peers[:1])  # Loads the libraries and the compiled code.
    every = []
    for name in TABLES:
        every.append(measure(name, peers))
        yield [name, *(f"{area:.4f} in {seconds:.2f} s" for area, seconds in every[-1])]
    totals = np.sum(every, axis=0)
    yield ["mean AUC, total time", *(f"{area / len(TABLES):.4f} in {seconds:.1f} s" for area, seconds in totals)]


def large_file() -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        table, model = Path(scratch, "mailing.csv"), Path(scratch, "mailing.model")
        _mailing(250_994, seed=1).write_csv(table)
        later = _mailing(100_000, seed=2)
        cost = measured_command([*MAILMARGIN, "campaign", "fit", table, "--target", "responded", "--model", model])
        fitted = ResponseModel.load(model)
        judged = fitted.judge(later)
        areas = [f"{auc(judged.truth, scores):.4f}" for scores in (judged.score, judged.baseline)]
        yield [f"{table.stat().st_size / 1e6:,.0f} MB", f"{cost.seconds:.0f}", f"{cost.megabytes:,.0f}", *areas]


def _mailing(rows: int, seed: int) -> pl.DataFrame:
    features, labels = mailing(rows, seed)
    return pl.DataFrame(features).with_columns(responded=labels)


def run(full: bool) -> None:
    peers = {"Tuned LightGBM": tuned_lightgbm} | ({"CatBoost": default_catboost} if full else {})
    print_table("Test AUC and time to fit", ["Table", "Default", "SVM alone", *peers], nine_tables([*peers.values()]))
    if full:
        headers = ["CSV", "Seconds", "Peak MB", "Test AUC", "Logistic baseline"]
        print_table("`campaign fit` on a synthetic 250,994 x 577 file", headers, large_file())
