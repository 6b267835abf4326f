"""The models of the study: each is fitted on the training rows, and scores the test rows."""

from dataclasses import replace
from typing import NamedTuple

from mailmargin.campaign.comparison import Contest, Entry, fit_and_score
from mailmargin.campaign.models.base import fold_numbers
from mailmargin.campaign.models.training_rows import Rows
from mailmargin.campaign.options import FEATURES, SAMPLES, FitOptions
from mailmargin.campaign.workers import workers


class Recipe(NamedTuple):
    """A row of Table I, in the words of `FitOptions`."""

    method: str
    features: str = "all"
    sample: str = "all"


class Setting(NamedTuple):
    """A row of Table II that is not the grid's choice. Its gamma is LIBSVM's default, 1 / columns."""

    features: str
    kernel: str = "rbf"
    C: float = 1.0
    degree: int = 3


class Results(NamedTuple):
    options: FitOptions
    notes: list[str]
    training: Rows
    test: Rows
    recipes: dict[Recipe, Entry]
    settings: dict[Setting, Entry]


def paper_svm(features: str = "all") -> Recipe:
    """The SVM that the paper reports, on its balanced sample."""
    return Recipe("paper-svm", features, "balanced")


RECIPES = (
    *(
        Recipe(method, features, sample)
        for method in ("paper-svm", "stepwise", "search")
        for features in FEATURES
        for sample in SAMPLES
    ),
    Recipe("logistic"),
    Recipe("auto"),
)
SETTINGS = tuple(
    setting
    for features in FEATURES
    for setting in (
        Setting(features),
        Setting(features, C=1000.0),
        Setting(features, C=0.1),
        Setting(features, "sigmoid"),
        Setting(features, "poly", degree=3),
        Setting(features, "poly", degree=9),
    )
)


def run_experiments(contest: Contest) -> Results:
    """Without test rows, a third of the training rows is set aside to stand for them."""
    options, rows, test, notes = contest
    if test is None:
        aside = fold_numbers(rows, 3, options.seed) == 0
        rows, test = rows.take(~aside), rows.take(aside)
    with workers(options.scheduler) as run:
        asked = [replace(options, **recipe._asdict()) for recipe in RECIPES]
        recipes = dict(zip(RECIPES, fit_and_score(rows, test, asked, run), strict=True))
        gammas = {features: 1 / recipes[paper_svm(features)].details["columns"] for features in FEATURES}
        svm = replace(options, method="paper-svm", sample="balanced")
        asked = [replace(svm, gamma=gammas[setting.features], **setting._asdict()) for setting in SETTINGS]
        settings = dict(zip(SETTINGS, fit_and_score(rows, test, asked, run), strict=True))
    return Results(options, notes, rows, test, recipes, settings)
