import csv

import numpy as np
import pytest
from click.testing import CliRunner

from mailmargin.campaign.comparison import prepare_contest
from mailmargin.campaign.options import FitOptions
from mailmargin.campaign.synthetic import synthetic_customers
from mailmargin.cli.main import main
from mailmargin.learners.search import FAMILIES
from mailmargin.ranking.intervals import Estimate
from mailmargin.studies.campaign.claims import CLAIMS, Says
from mailmargin.studies.campaign.experiments import run_experiments

TRAINING, LATER = synthetic_customers(600, 0), synthetic_customers(1500, 1, first_id=1000)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The folder of one whole study."""
    folder = tmp_path_factory.mktemp("study")
    TRAINING.write_csv(folder / "past.csv")
    LATER.write_csv(folder / "later.csv")
    words = ["study", "campaign", folder / "past.csv", "--test", folder / "later.csv", "--out", folder / "out"]
    result = CliRunner().invoke(main, [*map(str, words), "--target", "responded", "--drop", "amount"])
    assert result.exit_code == 0, result.output
    assert "Table I" in result.output
    return folder / "out"


def table(folder, name):
    with (folder / f"{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_study_writes_the_papers_three_tables(study):
    methods = {(row["Method"], row["Features"], row["Sample"]): row for row in table(study, "table-1-lift")}
    assert len(methods) == 3 * 4 * 2 + 2
    responders = (TRAINING["responded"] == "yes").sum()
    assert methods["SVM", "all", "balanced"]["Rows"] == str(2 * responders)
    whole = methods["SVM", "all", "all"]
    assert whole["Rows"] == "600"
    assert 1 < float(whole["Lift, low"]) < float(whole["Lift"]) < float(whole["Lift, high"]) <= 2
    assert float(whole["AUC"]) > 0.6

    kernels = table(study, "table-2-kernels")
    assert {row["Kernel"] for row in kernels} == {"rbf", "sigmoid", "poly, degree 3", "poly, degree 9"}
    grid, default = kernels[:2]
    assert (grid["Type"], default["Type"], default["C"]) == ("grid", "default", "1")
    assert float(default["Gamma"]) == pytest.approx(1 / int(whole["Columns"]), rel=0.01)
    assert all(0 < int(row["Support vectors"]) <= 2 * responders for row in kernels)

    deciles = table(study, "table-3-deciles")
    assert sum(int(row["Responders"]) for row in deciles) == (LATER["responded"] == "yes").sum()
    assert float(deciles[0]["Response rate"]) > float(deciles[-1]["Response rate"])

    searches = table(study, "search")
    assert {row["Family"] for row in searches} == set(FAMILIES)
    assert sum(row["Chosen"] == "yes" for row in searches) == 4 * 2
    assert len(table(study, "claims")) == len(CLAIMS)
    report = (study / "report.md").read_text()
    assert all(f"({path.name})" in report for path in study.iterdir() if path.name != "report.md")
    assert "Stepwise logistic, all rows" in (study / "lift.svg").read_text()


def test_a_seed_fixes_every_score_and_the_rows_set_aside():
    options = FitOptions("responded", drop="amount", folds=2, seed=3, time_budget=1e-9)
    first, again = (run_experiments(prepare_contest(options, TRAINING)) for _ in range(2))
    assert (len(first.training.truth), len(first.test.truth)) == (400, 200)
    for model, entry in {**first.recipes, **first.settings}.items():
        np.testing.assert_array_equal(entry.scores, {**again.recipes, **again.settings}[model].scores)


def test_a_verdict_follows_the_interval():
    better, no_worse = (CLAIMS[0]._replace(says=says) for says in Says)
    leads = Estimate(2, 1, 3), Estimate(1, -1, 3), Estimate(-2, -3, -1)
    assert list(map(better.verdict, leads)) == ["holds", "within noise", "does not hold"]
    assert list(map(no_worse.verdict, leads)) == ["holds", "not contradicted", "does not hold"]
