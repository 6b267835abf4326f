"""The study's results as the paper's Tables I to III, with intervals, and as plots."""

from collections.abc import Iterator

import numpy as np

from mailmargin.campaign.comparison import Entry, Measure, auc_measure, lift_measure
from mailmargin.campaign.options import FEATURES
from mailmargin.learners.search import CANDIDATES
from mailmargin.ranking import lift
from mailmargin.ranking.intervals import Estimate
from mailmargin.studies.campaign.claims import CLAIMS
from mailmargin.studies.campaign.experiments import Recipe, Results, paper_svm
from mailmargin.studies.writer import Cell, Plot, Table
from mailmargin.support import charts

TITLE = "Pion and Hamel's experiments"
DEPTH = 0.5  # Pion and Hamel take lift in the top half of the list.

METHOD_NAMES = {
    "paper-svm": "SVM",
    "stepwise": "Stepwise logistic",
    "search": "Automatic search",
    "logistic": "Plain logistic",
    "auto": "Mailmargin's default",
}
FEATURE_NAMES = {
    "all": "all",
    "pca": "components",
    "pca-no-squares": "components, no squares",
    "stepwise": "logistic model's columns",
}
_HEADLINERS = (paper_svm(), Recipe("paper-svm"), Recipe("stepwise"), Recipe("search"), Recipe("auto"))


def introduction(results: Results) -> str:
    options, training, test = results.options, results.training.truth, results.test.truth
    restored = f" Lifts and rates are restored to a true rate of {options.true_rate:.2%}." if options.true_rate else ""
    return (
        f"Fitted on {len(training):,} rows, of which {training.sum():,} responded, and judged on {len(test):,} others, "
        f"of which {test.sum():,} responded. The seed is {options.seed}.{restored}\n\n"
        "Brackets hold 95% intervals for the choice of test rows. They leave out the luck of the balanced sample: "
        f"run another seed to see that.\n\n{' '.join(results.notes)}"
    )


def parts(results: Results) -> list[Table | Plot]:
    """The first two are Table I and the paper's claims."""
    options = results.options
    by_lift, by_auc = lift_measure(results.test.truth, DEPTH, options.true_rate), auc_measure(results.test.truth)
    lifts = {recipe: by_lift.figure(entry.scores) for recipe, entry in results.recipes.items()}
    lifts = dict(sorted(lifts.items(), key=lambda pair: -pair[1].value))
    return [
        _methods_table(results, lifts, by_auc),
        _claims_table(results, by_lift, by_auc),
        _lift_plot(lifts),
        _kernels_table(results, by_lift, by_auc, options.folds),
        _deciles_table(results, options.true_rate),
        _correlations_table(results, options.true_rate),
        _deciles_plot(results, options.true_rate),
        _search_table(results),
    ]


def _names(recipe: Recipe) -> tuple[str, str, str]:
    return METHOD_NAMES[recipe.method], FEATURE_NAMES[recipe.features], recipe.sample


def _label(recipe: Recipe) -> str:
    method, features, sample = _names(recipe)
    return f"{method}, {sample} rows" + ("" if recipe.features == "all" else f" ({features})")


def _methods_table(results: Results, lifts: dict[Recipe, Estimate], by_auc: Measure) -> Table:
    rows: list[list[Cell]] = []
    areas = []
    for recipe, figure in lifts.items():
        scores, seconds, details = results.recipes[recipe]
        area = by_auc.figure(scores)
        rows.append([*_names(recipe), details["rows"], details["columns"], figure, area, seconds])
        areas.append(area.value)
    values = [figure.value for figure in lifts.values()]
    note = (
        "Lift is taken in the top half, as in the paper. The SVM on all rows and all columns is the one that the paper "
        "could not run; its classes are weighted to balance. Seconds include the preparation, any search, and on a "
        "method's first use the loading of its libraries."
    )
    if np.ptp(areas) and np.ptp(values):
        note += f" Across these rows, lift and AUC correlate at {np.corrcoef(values, areas)[0, 1]:.2f}."
    headers = ["Method", "Features", "Sample", "Rows", "Columns", "Lift", "AUC", "Seconds"]
    return Table("table-1-lift", "Table I: lift by method, features and sample", headers, rows, note, digits=3)


def _claims_table(results: Results, by_lift: Measure, by_auc: Measure) -> Table:
    rows: list[list[Cell]] = []
    for claim in CLAIMS:
        in_lift, in_auc = claim.lead(results, by_lift), claim.lead(results, by_auc)
        rows.append([claim.text, in_lift, in_auc, claim.verdict(in_auc)])
    note = (
        "Each lead is paired on the test rows, and is positive where it favours the paper. The verdict goes by AUC, "
        "the steadier of the two. The SVM is the paper's: balanced sample, all columns, the grid's C and gamma."
    )
    headers = ["The paper says", "Lead in lift", "Lead in AUC", "Here"]
    return Table("claims", "The paper's comparisons", headers, rows, note, digits=3)


def _kernels_table(results: Results, by_lift: Measure, by_auc: Measure, folds: int) -> Table:
    def row(features: str, choice: str, kernel: str, entry: Entry) -> list[Cell]:
        facts = entry.details
        settings = [FEATURE_NAMES[features], choice, kernel, f"{facts['C']:g}", f"{facts['gamma']:.3g}"]
        judged = by_lift.figure(entry.scores), by_auc.figure(entry.scores)
        return [*settings, facts["cv_accuracy"], facts["support_vectors"], *judged, entry.seconds]

    def rows() -> Iterator[list[Cell]]:
        for features in FEATURES:
            yield row(features, "grid", "rbf", results.recipes[paper_svm(features)])
            for setting, entry in results.settings.items():
                if setting.features == features:
                    choice = "default" if (setting.kernel, setting.C) == ("rbf", 1) else "custom"
                    kernel = f"poly, degree {setting.degree}" if setting.kernel == "poly" else setting.kernel
                    yield row(features, choice, kernel, entry)

    headers = ["Features", "Type", "Kernel", "C", "Gamma", "CV accuracy", "Support vectors", "Lift", "AUC", "Seconds"]
    note = (
        f"Accuracy is over {folds} folds of the balanced sample. The grid chose by that figure, which flatters it; "
        "lift and AUC are on the test rows."
    )
    return Table("table-2-kernels", "Table II: SVM settings", headers, list(rows()), note, digits=3)


def _deciles_table(results: Results, true_rate: float | None) -> Table:
    deciles = lift.decile_table(results.test.truth, results.recipes[paper_svm()].scores, true_rate)
    rows = [(tenth.number, tenth.rate, round(tenth.rows), round(tenth.responders)) for tenth in deciles]
    note = "Decile 1 is the best here. The paper numbers them the other way."
    headers = ["Decile", "Response rate", "Rows", "Responders"]
    return Table("table-3-deciles", "Table III: deciles of the SVM's margin", headers, rows, note)


def _correlations_table(results: Results, true_rate: float | None) -> Table:
    rows = [
        (*_names(recipe), lift.decile_correlation(results.test.truth, results.recipes[recipe].scores, true_rate))
        for recipe in _HEADLINERS
    ]
    note = "It is 1 when response rises in a straight line. A steep curve, which is a good ranking, scores less."
    headers = ["Method", "Features", "Sample", "Correlation"]
    return Table("correlations", "Correlation of decile with response", headers, rows, note, digits=3)


def _search_table(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for recipe, entry in results.recipes.items():
        trials = entry.details.get("trials", ())
        for family in dict.fromkeys(trial["family"] for trial in trials):
            tried = [trial for trial in trials if trial["family"] == family]
            best = max(tried, key=lambda trial: trial["auc"])
            chosen = "yes" if best is max(trials, key=lambda trial: trial["auc"]) else ""
            rows.append([*_names(recipe)[1:], family, len(tried), best["settings"], best["auc"], chosen])
    headers = ["Features", "Sample", "Family", "Models tried", "Best settings", "CV AUC", "Chosen"]
    late = any(0 < len(entry.details.get("trials", ())) < len(CANDIDATES) for entry in results.recipes.values())
    note = "A search ran out of time, so its rows may differ from run to run. Raise --time-budget." if late else ""
    return Table("search", "What the automatic search tried", headers, rows, note, digits=3)


def _lift_plot(lifts: dict[Recipe, Estimate]) -> Plot:
    methods = list(METHOD_NAMES)
    with charts.chart("Lift in the top half, with its 95% interval", size=(8, 7.5)) as axes:
        for place, (recipe, figure) in enumerate(lifts.items()):
            colour = f"C{methods.index(recipe.method)}"
            axes.plot([figure.low, figure.high], [place, place], color=colour, alpha=0.45)
            axes.plot(figure.value, place, "o", color=colour)
        axes.set_yticks(range(len(lifts)), list(map(_label, lifts)))
        axes.set_ylim(len(lifts) - 0.5, -0.5)
        return Plot("lift", "Table I as a plot", charts.svg(axes))


def _deciles_plot(results: Results, true_rate: float | None) -> Plot:
    with charts.chart("Decile (1 is the best)", "Response rate, %") as axes:
        for recipe in _HEADLINERS:
            deciles = lift.decile_table(results.test.truth, results.recipes[recipe].scores, true_rate)
            axes.plot(range(1, 11), [100 * tenth.rate.value for tenth in deciles], "o-", label=_label(recipe))
        axes.set(xticks=range(1, 11), ylim=(0, None))
        axes.legend()
        return Plot("deciles", "Response by decile", charts.svg(axes))
