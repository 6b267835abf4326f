"""Each comparison that the paper draws a conclusion from, as a paired difference with its interval."""

import numpy as np

from mailmargin.ranking.intervals import Estimate, normal_interval
from mailmargin.ranking.roc import paired_auc_interval
from mailmargin.studies.spam.learners import LEARNERS, Recipe, Words
from mailmargin.studies.spam.tables import BEST_WORDS, LONG_BOOSTING, on_variant
from mailmargin.studies.spam.trials import Trial, Trials
from mailmargin.studies.writer import Cell, Table

_SVM, _TF, _BOOSTING = (LEARNERS[name] for name in ("svm-binary", "svm-tf", "boosting"))
_TABLE_1 = on_variant("svm-binary", "subbodnostop")

# What the paper says, then the two sides. Unless its learner is named, a side is the SVM on binary features.
COMPARISONS: list[tuple[str, str, Recipe, str, Recipe]] = [
    ("Lower error, but ranks worse", "Boosting", _BOOSTING, "SVM", _SVM),
    ("Not tried", f"Boosting, {LONG_BOOSTING} rounds", _BOOSTING.but(trees=LONG_BOOSTING), "SVM", _SVM),
    ("Better", "SVM", _SVM, "RIPPER", LEARNERS["ripper"]),
    ("Better", "SVM", _SVM, "Rocchio", LEARNERS["rocchio"]),
    ("Better", "Boosting", _BOOSTING, "RIPPER", LEARNERS["ripper"]),
    ("Better", "Boosting", _BOOSTING, "Rocchio", LEARNERS["rocchio"]),
    ("Better", "Binary features", _SVM, "TF features", _TF),
    ("Better", "No stop list", _TABLE_1, "Stop list", on_variant("svm-binary", "subbodstop")),
    ("Better", "Subject and body", _TABLE_1, "Body", on_variant("svm-binary", "bodnostop")),
    ("Better", "Subject and body", _TABLE_1, "Subject", on_variant("svm-binary", "subnostop")),
    ("No worse", "All words", _SVM, f"Best {BEST_WORDS:,} words", _SVM.but(best=BEST_WORDS)),
    ("No worse", "Lower case", _SVM, "Capitals kept", _SVM.but(words=Words(keep_capitals=True))),
    ("The same", "C = 50", _SVM, "C = 50,000", _SVM.but(C=50_000)),
    ("Better", "C = 50", _SVM, "C = 0.5", _SVM.but(C=0.5)),
    ("Better", "TF, C = 5", _TF.but(C=5), "TF, C = 50", _TF),
]


def claims_table(trials: Trials) -> Table:
    rows: list[list[Cell]] = []
    for paper, name, recipe, rival_name, rival_recipe in COMPARISONS:
        trial, rival = trials.of(recipe), trials.of(rival_recipe)
        error = error_difference(trial, rival)
        ranking = paired_auc_interval(trial.truth, rival.scores, trial.scores)
        rows.append([name, rival_name, paper, error, _reading(error), ranking, _reading(ranking)])
    headers = [
        "This",
        "Against",
        "The paper",
        "Difference in error rate",
        "Error is",
        "Difference in 1-AUC",
        "1-AUC is",
    ]
    note = (
        "A difference below zero favours the first side. Both sides are scored on the same messages, and a difference "
        "whose interval covers zero is noise. Unless a learner is named, it is the SVM on binary features."
    )
    return Table("claims", "The paper's conclusions, on this corpus", headers, rows, note)


def error_difference(trial: Trial, rival: Trial) -> Estimate:
    differences = trial.wrong.astype(float) - rival.wrong
    return normal_interval(differences.mean(), differences.std(ddof=1) / np.sqrt(len(differences)))


def _reading(difference: Estimate) -> str:
    if difference.covers(0):
        return "within noise"
    return "lower" if difference.value < 0 else "higher"
