"""The papers' learners beside Weka and statsmodels, on the same rows and folds."""

import numpy as np
import pandas as pd
from sklearn.base import clone

from benchmarks import data
from benchmarks.harness import print_table, timed
from benchmarks.mailing_shape import mailing
from benchmarks.stepwise_peer import statsmodels_stepwise
from benchmarks.weka import J48, JRIP, weka_folds
from mailmargin.learners import BoostedC45, C45Classifier, Ripper, Rocchio, StepwiseLogistic, WordCounter, WordFeatures
from mailmargin.ranking.folds import assign_folds
from mailmargin.ranking.intervals import normal_interval

FOLDS = 3


def run(full: bool) -> None:
    words = messages("enron1", 3000)
    sets = {"enron1, 3,000 x 1,000 words": words, **{name: customers(name) for name in ("adult", "bank", "coil2000")}}
    print_table(
        f"Error over {FOLDS} folds, and the median seconds of a fit",
        ["Data", "Learner", "Error", "Weka's", "Difference", "Seconds", "Weka's", "Speed-up"],
        (beside_weka(name, learner, *rows) for name, rows in sets.items() for learner in (J48, JRIP)),
    )
    print_table("RIPPER with 5 seeds", ["Data", "Error"], (across_seeds(name, *rows) for name, rows in sets.items()))
    print_table("One fit on 3,000 messages of enron1", ["Learner", "Words", "Seconds"], text_learners(words))
    print_table(
        "Stepwise regression on the synthetic mailing",
        ["Rows x columns", "Columns kept", "Seconds", "statsmodels", "Largest relative difference of a p-value"],
        [beside_statsmodels(20_000 if full else 5000), full_size_stepwise()],
    )


def messages(corpus: str, count: int, best: int | None = 1000) -> tuple:
    labels, paths = zip(*data.corpus(corpus)[:count], strict=True)
    truth, counts = (
        np.array(labels) == "spam",
        WordCounter().fit_transform([path.read_text("latin-1") for path in paths]),
    )
    return WordFeatures("tf", unit_length=False, best=best).fit_transform(counts, truth), truth, ()


def customers(name: str) -> tuple:
    """Numbers, with text as codes and NaN for a gap; the truth; and which columns are nominal."""
    facts = data.table(name)
    frame = pd.read_csv(facts["train"], sep=facts["separator"], skipinitialspace=True, na_values="?")
    truth = (frame.pop(facts["target"]).astype(str) == facts["positive"]).to_numpy()
    frame = frame.drop(columns=facts["drop"])
    nominal = frame.select_dtypes(exclude="number").columns
    for column in nominal:
        frame[column] = frame[column].astype("category").cat.codes.replace(-1, np.nan)
    return frame.to_numpy(float), truth, frame.columns.get_indexer(nominal).tolist()


def beside_weka(name: str, peer: str, X, truth: np.ndarray, nominal) -> list:
    folds = assign_folds(truth, FOLDS)
    learner = C45Classifier(nominal=nominal) if peer == J48 else Ripper(nominal=nominal, random_state=0)
    wrong, seconds = held_out_errors(learner, X, truth, folds)
    weka = weka_folds(peer, X, truth, folds, nominal)
    weka_wrong = (weka.shares > 0.5) != truth
    gaps, ours, theirs = wrong - weka_wrong, np.median(seconds), np.median(weka.seconds)
    difference = normal_interval(gaps.mean(), gaps.std() / np.sqrt(len(gaps)))
    errors = [f"{wrong.mean():.2%}", f"{weka_wrong.mean():.2%}", f"{difference:+.2%}"]
    return [name, "C4.5" if peer == J48 else "RIPPER", *errors, f"{ours:.3f}", f"{theirs:.2f}", f"{theirs / ours:.1f}x"]


def held_out_errors(learner, X, truth: np.ndarray, folds: np.ndarray) -> tuple[np.ndarray, list[float]]:
    wrong, seconds = np.zeros(len(truth)), []
    for fold in range(FOLDS):
        train, held = folds != fold, folds == fold
        took, model = timed(lambda train=train: clone(learner).fit(X[train], truth[train]))
        wrong[held] = model.predict(X[held]) != truth[held]
        seconds.append(took)
    return wrong, seconds


def across_seeds(name: str, X, truth: np.ndarray, nominal) -> list:
    learners = [Ripper(nominal=nominal, random_state=seed) for seed in range(5)]
    errors = [held_out_errors(learner, X, truth, assign_folds(truth, FOLDS))[0].mean() for learner in learners]
    return [name, f"{min(errors):.2%} to {max(errors):.2%}"]


def text_learners(best_words: tuple):
    for X, truth, _ in (best_words, messages("enron1", 3000, best=None)):
        seconds, boosted = timed(lambda X=X, truth=truth: BoostedC45(random_state=0).fit(X, truth))
        yield f"Boosted C4.5, {boosted.n_trees_} trees", f"{X.shape[1]:,}", f"{seconds:.2f}"
        seconds, _ = timed(lambda X=X, truth=truth: Rocchio().fit(X, truth))
        yield "Rocchio, with the search for beta", f"{X.shape[1]:,}", f"{seconds:.3f}"


def beside_statsmodels(rows: int) -> list:
    X, truth = mailing(rows, 1, rate=0.3)
    X = X[:, :120].astype(float)  # The plain numbers: statsmodels cannot drop collinear columns.
    ours, model = timed(lambda: StepwiseLogistic().fit(X, truth))
    theirs, (_, peer) = timed(lambda: statsmodels_stepwise(X, truth))
    assert peer.columns == np.flatnonzero(model.support_).tolist()
    gap = np.abs(model.pvalues_[model.support_] / peer.fit.pvalues[1:] - 1).max()
    return [f"{rows:,} x 120", len(peer.columns), f"{ours:.3f}", f"{theirs:.1f}", f"{gap:.0e}"]


def full_size_stepwise() -> list:
    X, truth = mailing(250_994, 1)
    seconds, model = timed(lambda: StepwiseLogistic().fit(X, truth))
    return ["250,994 x 577", model.support_.sum(), f"{seconds:.1f}", "not run", ""]
