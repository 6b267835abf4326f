"""The whole study, from an index to a folder."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from mailmargin.spam.evaluation.corpus import corpus_from_index
from mailmargin.studies.spam import claims, plots, tables
from mailmargin.studies.spam.trials import OTHER_LOSS_RATIOS, Trials
from mailmargin.studies.writer import Plot, Table, prepare_folder, write_study
from mailmargin.support import progress
from mailmargin.support.files import StrPath

_PARTS: tuple[Callable[[Trials], Table | Plot], ...] = (
    tables.table_1,
    tables.table_2,
    tables.table_3,
    tables.table_4,
    plots.errors_plot,
    tables.table_5,
    tables.table_6,
    plots.cost_plot,
    tables.times_table,
    tables.choices_table,
    claims.claims_table,
)


class Study(NamedTuple):
    report: Path
    parts: list[Table | Plot]


def study_spam(index: StrPath, out: StrPath, *, folds: int = 10, seed: int = 0) -> Study:
    """Run the paper's experiments on the corpus that `index` lists, and write them to the folder `out`."""
    trials = Trials(corpus_from_index(index), folds, seed)
    prepare_folder(out, [index])
    parts = [make(trials) for make in progress.track(_PARTS, "Tables and plots")]
    title = "Support vector machines for spam categorization"
    return Study(write_study(out, title, _introduction(trials, seed), parts), parts)


def _introduction(trials: Trials, seed: int) -> str:
    truth, own = trials.corpus.truth, trials.of_filter(headers=True).own_measures
    paragraphs = [
        f"The experiments of Drucker, Wu and Vapnik (1999), on {truth.sum():,} spam and {(~truth).sum():,} ham, in "
        f"{len(trials.splits)} folds with seed {seed}. The paper's own mail is private, so these are not its figures.",
        "Rates are shares, from counts pooled over the folds, with 95% intervals. Ham misfiled is the paper's miss "
        "rate, and spam missed its false alarm rate. Copies of a message stay in one fold. Each fold builds its own "
        "dictionary, of words in at least three training messages. The SVM's vectors have unit length, and C is 50.",
        "An operating point is the best threshold, in hindsight, within the stated limit; its interval takes that "
        "threshold as given. x marks one that a learner can reach only by giving every message the same verdict. "
        f"RIPPER's points are the best of the loss ratios 1, {' and '.join(f'{r:g}' for r in OTHER_LOSS_RATIOS)}. "
        "Boosting stops at zero training error, which can leave it too few trees to rank finely.",
        "Mailmargin's default reads byte 4-grams, and headers too, which in a public corpus can give away where a "
        "message was collected. Its error rate is taken at a margin of zero, like the others'. In use it sets safer "
        f"thresholds, which here misfile {own.ham_misfiled:.4f} of ham and leave {own.spam_missed:.4f} of spam "
        "unsure or missed.",
    ]
    if stopped := sum(trial.facts.get("unconverged", 0) > 0 for trial in trials.done.values()):
        paragraphs.append(f"In {stopped} of the SVM's settings, a fold reached its limit of rounds before converging.")
    return "\n\n".join(paragraphs)
