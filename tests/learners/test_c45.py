from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.weka import J48, weka_folds
from mailmargin.learners import BoostedC45, C45Classifier
from mailmargin.ranking.folds import assign_folds
from mailmargin.ranking.roc import auc
from mailmargin.support.errors import InputError
from tests.learners.tables import AWKWARD_ROWS, NOMINAL, mixed_rows

# Quinlan's weather table, from "C4.5: Programs for Machine Learning".
WEATHER = {
    "outlook": "sunny sunny overcast rain rain rain overcast sunny sunny rain sunny overcast overcast rain".split(),  # noqa: SIM905
    "temperature": [85, 80, 83, 70, 68, 65, 64, 72, 69, 75, 75, 72, 81, 71],
    "humidity": [85, 90, 78, 96, 80, 70, 65, 95, 70, 80, 70, 90, 75, 80],
    "windy": ["yes" if flag == "1" else "no" for flag in "01000110001101"],
}
PLAY = ["play" if flag == "1" else "stay" for flag in "00111010111110"]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_weather_table_gives_the_tree_of_the_book(frame):
    assert C45Classifier().fit(frame(WEATHER), PLAY).describe().splitlines() == [
        "outlook = overcast: play (4 rows, 0 wrong)",
        "outlook = rain",
        "|   windy = no: play (3 rows, 0 wrong)",
        "|   windy = yes: stay (2 rows, 0 wrong)",
        "outlook = sunny",
        "|   humidity <= 75: play (2 rows, 0 wrong)",
        "|   humidity > 75: stay (3 rows, 0 wrong)",
    ]


@pytest.mark.parametrize("frame", [lambda cells: pd.DataFrame(cells).convert_dtypes(), pl.DataFrame])
def test_flags_text_and_gaps_mix_in_a_frame_and_dates_are_named(frame):
    cells = {"member": [True, False] * 20, "orders": [1, None, 1, 1] * 10, "region": ["a", None, "b", "b"] * 10}
    truth = [0, 1, 1, 1] * 10
    assert C45Classifier().fit(frame(cells), truth).score(frame(cells), truth) == 1
    with pytest.raises(InputError, match="holds dates"):
        C45Classifier().fit(frame(cells | {"joined": [datetime(2020, 1, 1)] * 40}), truth)


@pytest.mark.parametrize("outlook", [None, "hail"])
def test_an_unknown_value_takes_every_branch_in_proportion(outlook):
    tree = C45Classifier().fit(pd.DataFrame(WEATHER), PLAY)
    day = pd.DataFrame({"outlook": [outlook], "temperature": [70], "humidity": [90], "windy": ["yes"]})
    assert tree.predict_proba(day)[0] == pytest.approx([4 / 14, 10 / 14])


@pytest.mark.parametrize(("unknown", "confidence", "options"), [(0, 0.25, []), (0, None, ["-U"]), (0.1, 0.25, [])])
def test_trees_match_weka(unknown, confidence, options):
    X, truth = mixed_rows(1500, 0, unknown)
    folds = assign_folds(truth, 5)
    weka = weka_folds(J48, X, truth, folds, NOMINAL, options)
    for fold in range(5):
        tree = C45Classifier(confidence, nominal=NOMINAL).fit(X[folds != fold], truth[folds != fold])
        assert tree.n_leaves_ == weka.sizes[fold]
        np.testing.assert_allclose(tree.predict_proba(X[folds == fold])[:, 1], weka.shares[folds == fold], atol=1e-9)


@given(AWKWARD_ROWS, st.integers(0, 99))
def test_leaves_hold_all_the_weight_whatever_the_values(X, seed):
    random = np.random.default_rng(seed)
    truth, weights = random.permutation(40) < 18, random.exponential(3, 40) ** 3
    tree = C45Classifier(nominal=[2]).fit(X, truth, sample_weight=weights)
    leaves = tree.tree_.weights[tree.tree_.links[:, 2] == 0]
    np.testing.assert_allclose(leaves.sum(axis=0), [weights[~truth].sum(), weights[truth].sum()])
    assert np.abs(tree.decision_function(X)).max() <= 1


def test_boosting_follows_the_figure_and_stops_at_zero_training_error():
    random = np.random.default_rng(0)
    X = random.normal(size=(900, 4))
    truth = X.sum(axis=1) > 0
    train, test = slice(400), slice(400, None)
    model = BoostedC45(random_state=0).fit(X[train], truth[train])
    assert 1 < model.n_trees_ < 100
    assert model.training_error_ == 0
    assert model.score(X[train], truth[train]) == 1
    errors = np.array(model.errors_)
    np.testing.assert_allclose(model.alphas_, 0.5 * np.log((1 - errors) / errors))

    shorter = BoostedC45(n_rounds=model.n_trees_ - 1, random_state=0).fit(X[train], truth[train])
    assert shorter.training_error_ > 0
    longer = BoostedC45(model.n_trees_ + 3, stop_at_zero_error=False, random_state=0).fit(X[train], truth[train])
    assert longer.n_trees_ == model.n_trees_ + 3
    first = BoostedC45(n_rounds=1, random_state=0).fit(X[train], truth[train])
    assert errors[0] == pytest.approx(1 - first.score(X[train], truth[train]))  # On all rows, drawn or not.
    assert (
        auc(truth[test], model.decision_function(X[test])) > auc(truth[test], first.decision_function(X[test])) + 0.05
    )


def test_a_round_without_error_ends_the_run_with_a_finite_margin():
    X, truth = np.repeat([[0.0], [1.0]], 20, axis=0), np.repeat([False, True], 20)
    model = BoostedC45(random_state=0).fit(X, truth)
    assert model.errors_ == [0]
    assert model.decision_function([[0], [1]]).tolist() == [-1, 1]


def test_rounds_no_better_than_chance_are_dropped():
    X = np.zeros((40, 1))
    assert BoostedC45(10, random_state=0).fit(X, np.arange(40) % 2).n_trees_ == 1
    # After the first tree, the weights put either constant guess at exactly a half.
    lopsided = BoostedC45(10, random_state=0).fit(X, np.arange(40) < 8)
    assert lopsided.errors_ == pytest.approx([0.2] * 5)
