from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from mailmargin.campaign import ResponseModel, comparison
from mailmargin.campaign.options import METHODS, FitOptions
from mailmargin.campaign.synthetic import synthetic_customers
from mailmargin.ranking.roc import auc
from mailmargin.support.errors import InputError
from tests.campaign.cluster import cluster

PAST, LATER = synthetic_customers(700, 0), synthetic_customers(700, 1, first_id=1000)
OPTIONS = FitOptions("responded", drop="amount", folds=3)


@pytest.mark.parametrize("measure", [comparison.auc_measure, lambda truth: comparison.lift_measure(truth, 0.5)])
def test_a_real_lead_is_told_from_noise(measure):
    random = np.random.default_rng(0)
    truth = random.random(4000) < 0.2
    signal = truth + random.normal(size=4000)
    blurs = {"poor": 3, "good": 0.1, "as good": 0.1}
    entries = {name: comparison.Entry(signal + random.normal(0, blur, 4000), 0, {}) for name, blur in blurs.items()}
    first, second, last = table = comparison.standings(entries, measure(truth))
    assert (first.behind, second.within_noise, last.within_noise, last.method) == (None, True, False, "poor")
    assert last.behind.value == pytest.approx(first.figure.value - last.figure.value)
    assert (
        comparison.verdict(table) == f"{first.method} comes first, but its lead over {second.method} is within noise."
    )
    assert "reliably ahead" in comparison.verdict([first, last])


def test_compare_ranks_every_method(cli, tmp_path):
    PAST.write_csv(tmp_path / "past.csv")
    words = ["--target", "responded", "--drop", "amount", "--folds", 2, "--time-budget", 0.01, "--depth", "20%"]
    output = cli("campaign", "compare", tmp_path / "past.csv", *words).output
    lines = [line.split() for line in output.splitlines()]
    by_auc = [line for line in lines if line and line[0] in METHODS and line[1] not in ("comes", "is")][: len(METHODS)]
    areas = [float(line[1]) for line in by_auc]
    assert {line[0] for line in by_auc} == set(METHODS)
    assert areas == sorted(areas, reverse=True)
    assert 0.65 < areas[0] < 0.85
    assert "Lift in the top 20%" in output
    assert "within noise" in output


def test_shuffled_outcomes_put_no_method_above_chance():
    areas = []
    for seed in range(5):
        contest = comparison.prepare_contest(OPTIONS, PAST.with_columns(pl.col("responded").shuffle(seed)))
        entries = comparison.compare_methods(contest, ["trees", "paper-svm", "stepwise"])
        areas.append([auc(contest.rows.truth, entry.scores) for entry in entries.values()])
    np.testing.assert_allclose(np.mean(areas, axis=0), 0.5, atol=0.06)


def test_training_rows_are_left_out_of_the_test_table():
    contest = comparison.prepare_contest(OPTIONS, PAST, pl.concat([PAST.head(300), LATER]))
    assert len(contest.test.truth) == 700
    assert "Left out 300 test rows" in contest.notes[-1]
    with pytest.raises(InputError, match="repeats the training rows"):
        comparison.prepare_contest(OPTIONS, PAST, PAST)


@pytest.mark.parametrize("method", ["stepwise", "search"])
def test_a_learner_ranks_in_a_saved_model_as_it_does_in_the_comparison(method, tmp_path):
    ResponseModel.fit(PAST, target="responded", drop="amount", folds=2, method=method).save(tmp_path / "model")
    saved = ResponseModel.load(tmp_path / "model").predict(LATER).score
    contest = comparison.prepare_contest(OPTIONS, PAST, LATER)
    compared = comparison.compare_methods(contest, [method])[method].scores
    assert np.corrcoef(saved, compared)[0, 1] == pytest.approx(1)
    assert auc(contest.test.truth, saved) > 0.6


def test_a_cluster_gives_the_local_scores():
    methods = ["svm", "paper-svm", "stepwise"]
    with cluster() as dask:
        for later in (None, LATER):
            contest = comparison.prepare_contest(OPTIONS, PAST, later)
            here = comparison.compare_methods(contest, methods)
            spread = contest._replace(options=replace(contest.options, scheduler=dask.address))
            for method, entry in comparison.compare_methods(spread, methods).items():
                np.testing.assert_allclose(entry.scores, here[method].scores, atol=1e-6)
        assert any(dask.client.run(lambda dask_worker: dask_worker.state.executed_count).values())
