import lightgbm
import numpy as np
import pytest
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from mailmargin.campaign import FitOptions, ResponseModel
from mailmargin.campaign.fit.dataset import prepare
from mailmargin.campaign.models.additive import selection
from mailmargin.campaign.models.additive.basis import fit_basis
from mailmargin.campaign.models.additive.design import Design, Problem
from mailmargin.campaign.models.additive.fold_svm import FoldSvm
from mailmargin.campaign.models.base import EVERY_ROW, fold_numbers
from mailmargin.campaign.models.blend import Link, fit_link, fit_shares
from mailmargin.campaign.models.methods import train
from mailmargin.campaign.models.paper.logistic import fit_logistic
from mailmargin.campaign.models.paper.preparation import fit_preparation
from mailmargin.campaign.models.paper.recipes import balanced_sample
from mailmargin.campaign.models.training_rows import Rows
from mailmargin.campaign.models.trees.boosting import as_trees
from mailmargin.campaign.models.trees.forest import mean_of
from mailmargin.campaign.synthetic import synthetic_customers
from mailmargin.campaign.workers import in_turn
from mailmargin.ranking.calibration import logistic
from mailmargin.ranking.roc import auc

CUSTOMERS, LATER = synthetic_customers(1500), synthetic_customers(3000, seed=1)


@pytest.fixture(scope="module")
def rows():
    return prepare(CUSTOMERS, FitOptions("responded")).rows


def test_plain_trees_score_as_lightgbm_does(rows):
    values = rows.values.copy()
    values[::7, 3] = np.nan
    values[:, 0] += np.random.default_rng(0).normal(size=len(values)).astype(np.float32) - 48
    dataset = lightgbm.Dataset(values, rows.truth, categorical_feature=np.flatnonzero(rows.levels).tolist())
    settings = {"objective": "binary", "verbose": -1, "num_threads": 1, "min_data_per_group": 10, "num_leaves": 14}
    booster = lightgbm.train(settings, dataset, 30)
    trees = as_trees(booster.dump_model())
    assert len(trees.level_sets)
    values[::5, 0], values[::11, 2], values[::13, 2] = np.nan, np.nan, 4  # Gaps and a level that it never saw.
    every, first = (booster.predict(values, raw_score=True, num_iteration=rounds) for rounds in (30, 10))
    np.testing.assert_allclose(trees.margins(values), every, atol=1e-5)
    averaged = mean_of([trees.first(10), trees])
    assert averaged.fits(values.shape[1])
    np.testing.assert_allclose(averaged.margins(values), (every + first) / 2, atol=1e-5)


def test_a_fold_never_sees_its_own_outcomes(rows):
    folds = fold_numbers(rows, 5, 0)

    def held_out(truth):
        problem = Problem(rows.values, rows.levels, truth, np.ones(len(folds)), folds)
        return selection.fit_additive(problem, 100, in_turn, [0.1], [0.5]).held_out

    honest, flipped = held_out(rows.truth), held_out(rows.truth ^ (folds == 0))
    np.testing.assert_allclose(flipped[folds == 0], honest[folds == 0], atol=1e-4)
    assert np.abs(flipped - honest)[folds == 1].mean() > 0.05


def test_the_default_svm_minimises_the_squared_hinge_loss(rows):
    truth = rows.values[:, 5] - rows.values[:, 6] / 5 + np.random.default_rng(0).normal(0, 0.7, len(rows.truth)) > 0
    problem = Problem(rows.values, rows.levels, truth, selection.response_weights(truth), fold_numbers(rows, 5, 0))
    design, everyone = Design(problem, *fit_basis(rows.values, rows.levels, 400)), np.arange(len(truth))
    products = design.products(everyone)
    svm = FoldSvm(design, EVERY_ROW, products, [0.5]).fit(cost=0.3)

    features = design.features(everyone).T
    points = features[:, svm.inputs] * svm.scales
    nystrom = Nystroem(gamma=0.5, n_components=len(svm.landmarks)).fit(svm.landmarks).transform(points)
    explicit = np.hstack([features * design.additive_scales(design.strengths(everyone, products)), nystrom])
    liblinear = LinearSVC(C=0.3, intercept_scaling=100, tol=1e-8).fit(explicit, truth, problem.weights)
    expected = liblinear.decision_function(explicit)
    assert np.mean(np.abs(expected) > 1) > 0.3
    np.testing.assert_allclose(svm.margins(rows.values), (expected - expected.mean()) / expected.std(), atol=0.05)


def test_the_baseline_is_scikit_learns_logistic_regression(rows):
    matrix, folds = fit_preparation(rows).transform(rows.values), fold_numbers(rows, 5, 0)
    ours, standard = fit_logistic(matrix.copy(), rows.truth, folds), StandardScaler().fit_transform(matrix)
    theirs = LogisticRegression(C=1 / ours.penalty, tol=1e-8).fit(standard, rows.truth).decision_function(standard)
    assert np.abs(matrix @ ours.weights + ours.intercept - theirs).mean() < 0.02


def test_the_papers_preparation():
    values = np.array([[1, 0], [3, 1], [np.nan, 0], [8, np.nan]], dtype=np.float32)
    preparation = fit_preparation(Rows(values, np.array([0, 3]), np.array([True, False, True, False])))
    value, square = np.array([1, 3, 4, 8]), np.array([9, 1, 0, 16])
    flags = [[0, 0, 1, 0], [1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]]
    np.testing.assert_allclose(
        preparation.transform(values).T, 2 * np.array([(value - 1) / 7, square / 16, *flags]) - 1
    )
    assert preparation.is_square.tolist() == [False, True, False, False, False, False]


def test_the_papers_svm_is_libsvm_on_a_balanced_sample(rows):
    trained = train(rows, FitOptions("responded", method="paper-svm", C=2))
    matrix, sample = fit_preparation(rows).transform(rows.values), balanced_sample(rows.truth, 0)
    assert trained.details["rows"] == len(sample) == 2 * rows.truth.sum()
    libsvm = SVC(C=2, gamma="auto").fit(matrix[sample], rows.truth[sample])
    np.testing.assert_allclose(trained.scorer.margins(rows.values), libsvm.decision_function(matrix), atol=0.02)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "trees"},
        {"method": "svm", "C": 0.01, "gamma": 0.3, "folds": 3},
        {"method": "paper-svm"},
        {"method": "paper-svm", "sample": "all", "features": "stepwise"},
        {"features": "pca"},
        {"features": "pca-no-squares", "kernel": "linear"},
        {"kernel": "poly", "degree": 3},
        {"kernel": "sigmoid"},
        {"method": "logistic", "sample": "balanced"},
        {"method": "stepwise"},
        {"method": "search", "time_budget": 0.6, "folds": 2},
    ],
    ids=str,
)
def test_every_method_ranks_is_calibrated_and_survives_saving(options, tmp_path):
    model = ResponseModel.fit(CUSTOMERS, target="responded", **options)
    model.save(tmp_path / "model")
    later = ResponseModel.load(tmp_path / "model").judge(LATER)
    np.testing.assert_array_equal(later.score, model.predict(LATER).score)
    assert auc(later.truth, later.score) > 0.65
    assert later.probability.mean() == pytest.approx(model.held_out.truth.mean(), abs=0.015)


def test_a_link_bends_when_it_should_and_always_rises():
    draw = np.random.default_rng(0)
    margins = draw.normal(size=30_000)
    for bend in (0, -0.6):
        link = fit_link(draw.random(len(margins)) < logistic(Link(1, -1, bend).apply(margins)), margins)
        assert link.bend == bend
    backwards = fit_link(margins < 0, margins)
    assert (np.diff(backwards.apply(np.linspace(-50, 50, 1000))) > 0).all()


def test_shares_follow_the_evidence_and_otherwise_the_prior():
    draw = np.random.default_rng(0)
    real = draw.normal(-1, 1, 20_000)
    truth, log_odds = draw.random(len(real)) < logistic(real), np.array([real, draw.permutation(real)])
    assert fit_shares(truth, log_odds, np.array([0.5, 0.5])).tolist() == [1, 0]
    assert fit_shares(truth[:20], log_odds[:, :20], np.array([0.5, 0.5])) == pytest.approx([0.5, 0.5], abs=0.15)


@pytest.mark.parametrize("columns", [300, 577, 2000])
def test_a_wide_table_keeps_its_gram_matrix_small(columns):
    values = np.asfortranarray(np.random.default_rng(0).normal(size=(60, columns)), dtype=np.float32)
    basis = fit_basis(values, np.zeros(columns, dtype=int), 10_000).basis
    assert len(basis.kinds) <= 2400
    assert len(set(basis.columns)) == columns
