"""Boosted trees by LightGBM, in three shapes, each stopped by cross-validation and averaged over the folds."""

import threading
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from mailmargin.campaign.models.base import Validated, best_without_each_fold
from mailmargin.campaign.models.training_rows import Rows, take_rows
from mailmargin.campaign.models.trees.forest import AMONG, BELOW, BELOW_OR_GAP, LEAF, LEVEL_SLOTS, Trees, mean_of
from mailmargin.campaign.workers import Run
from mailmargin.ranking.calibration import logit
from mailmargin.support.errors import MailmarginError

# Weak signal wants small or randomised trees, and strong interactions want large ones. The blend weighs them.
SHAPES: dict[str, dict[str, Any]] = {
    "small": {"num_leaves": 4, "feature_fraction": 0.3, "learning_rate": 0.1},
    "random": {"num_leaves": 12, "feature_fraction": 0.4, "learning_rate": 0.08, "extra_trees": True},
    "large": {"num_leaves": 14, "feature_fraction": 0.4, "learning_rate": 0.07},
}
_SETTINGS = {
    "objective": "binary",
    "metric": "binary_logloss",
    "boost_from_average": False,
    "min_data_in_leaf": 20,
    "lambda_l2": 10,
    "cat_smooth": 50,
    "cat_l2": 50,
    "bagging_freq": 1,
    "bin_construct_sample_cnt": 30_000,
    "is_enable_sparse": False,  # Drawing a sample of rows from sparse columns takes longer than growing the tree.
    "num_threads": 1,
    "force_col_wise": True,
    "deterministic": True,
    "verbose": -1,
}
_STAGE = 10  # Rounds between looks at the held-out loss.
_MOST_STAGES = 30  # The steps grow longer with each, so that even a strong signal is learnt by then.
_PATIENCE = 2  # Stages without a lower held-out loss, after which boosting stops.
_BAG = 0.8  # The share of the responders that each tree sees.
_OTHERS_A_RESPONDER = 5  # Non-responders that a tree sees for each responder. More take longer and teach little.


class TreesUnavailable(MailmarginError):
    """LightGBM does not load."""


class _Grown(NamedTuple):
    trees: Trees
    losses: np.ndarray  # On the held-out fold, after each stage.


class _Problem:
    """Bins the columns once for all the folds that one process fits. Binning uses no outcomes."""

    def __init__(self, rows: Rows, folds: np.ndarray, seed: int) -> None:
        self.rows = rows
        self.folds = folds
        self.seed = seed % 2**30  # LightGBM's seeds are 32-bit, and each fold adds to it.
        self.settings = _SETTINGS | {"seed": self.seed}
        self._lock = threading.Lock()
        self._whole: Any = None

    def __reduce__(self) -> tuple:
        return _Problem, (self.rows, self.folds, self.seed)

    def binned(self, chosen: np.ndarray) -> Any:
        with self._lock:
            if self._whole is None:
                self._whole = load_lightgbm().Dataset(
                    self.rows.values,
                    self.rows.truth,
                    init_score=np.full(len(self.folds), logit(float(self.rows.truth.mean()))),
                    categorical_feature=np.flatnonzero(self.rows.levels).tolist(),
                    params=self.settings,
                )
            return self._whole.subset(np.flatnonzero(chosen).tolist()).construct()


def load_lightgbm() -> ModuleType:
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        raise TreesUnavailable(
            "Boosted trees need LightGBM, which did not load. It usually lacks the OpenMP library: "
            "run `apt install libgomp1` on Debian or Ubuntu, or `brew install libomp` on macOS."
        ) from error
    return lightgbm


def fit_trees(rows: Rows, folds: np.ndarray, seed: int, run: Run) -> list[Validated]:
    """For each shape, margins that add to the log-odds of the average customer."""
    load_lightgbm()
    numbers = list(range(folds.max() + 1))
    grown = run(_grow_fold, numbers, _Problem(rows, folds, seed), "Growing trees")
    fitted = []
    for shape in SHAPES:
        merits = -np.array([fold[shape].losses for fold in grown])
        held_out = np.empty(len(folds))
        for fold, stage in enumerate(best_without_each_fold(merits)):
            trees = grown[fold][shape].trees.first(_STAGE * (stage + 1))
            held_out[folds == fold] = trees.margins(take_rows(rows.values, folds == fold))
        rounds = _STAGE * (int(np.argmax(merits.sum(axis=0))) + 1)
        parts = [fold[shape].trees.first(rounds) for fold in grown]
        fitted.append(Validated(mean_of(parts), held_out, {"rounds": rounds}))
    return fitted


def _grow_fold(problem: _Problem, fold: int) -> dict[str, _Grown]:
    rows = problem.rows
    inside = problem.folds == fold
    lightgbm = load_lightgbm()
    rate = float(rows.truth.mean())
    # Where responders are rare, each tree draws a new sample of the others, weighted to stand for them all.
    others = min(1.0, _OTHERS_A_RESPONDER * rate / (1 - rate))
    settings = problem.settings | {"pos_bagging_fraction": _BAG, "neg_bagging_fraction": _BAG * others}
    settings |= {"bagging_seed": problem.seed + fold, "feature_fraction_seed": problem.seed + fold}
    training = problem.binned(~inside)
    training.set_weight((rows.counts * np.where(rows.truth, 1, 1 / others))[~inside])
    held_out = problem.binned(inside)
    held_out.set_weight(rows.counts[inside])
    grown = {}
    for shape, own in SHAPES.items():
        booster = lightgbm.Booster(settings | own, training)
        booster.add_valid(held_out, "held out")
        losses = _boost(booster, own["learning_rate"])
        grown[shape] = _Grown(as_trees(booster.dump_model()), np.pad(losses, (0, _MOST_STAGES - len(losses)), "edge"))
    return grown


def _boost(booster: Any, learning_rate: float) -> list[float]:
    losses: list[float] = []
    for stage in range(_MOST_STAGES):
        unsplit = [booster.update() for _ in range(_STAGE)]
        losses.append(booster.eval_valid()[0][2])
        if all(unsplit) or stage - np.argmin(losses) >= _PATIENCE:
            break
        # A table that is still gaining after many rounds has strong signal, and loses nothing by longer steps.
        booster.reset_parameter({"learning_rate": learning_rate * min(1.1 + stage / 10, 3)})
    return losses


def as_trees(dumped: dict[str, Any]) -> Trees:
    """The trees of LightGBM's `dump_model`."""
    nodes: list[tuple[int, int, float]] = []
    ends: list[int] = []
    level_sets: list[np.ndarray] = []

    def visit(node: dict[str, Any]) -> None:
        if "leaf_value" in node:
            nodes.append((LEAF, 0, node["leaf_value"]))
            return
        visit(node["left_child"])
        visit(node["right_child"])
        column = node["split_feature"]
        threshold = node["threshold"]
        if node["decision_type"] == "==":
            members = np.zeros(LEVEL_SLOTS, dtype=bool)
            members[[int(level) for level in threshold.split("||")]] = True
            nodes.append((AMONG, column, len(level_sets)))
            level_sets.append(members)
        else:
            # LightGBM reads a gap as 0 in a column that had none when it was fitted.
            gap_first = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
            nodes.append((BELOW_OR_GAP if gap_first else BELOW, column, threshold))

    for tree in dumped["tree_info"]:
        visit(tree["tree_structure"])
        ends.append(len(nodes))
    kinds, columns, numbers = np.array(nodes).reshape(-1, 3).T
    largest = np.finfo(np.float32).max
    rounded = np.clip(numbers, -largest, largest).astype(np.float32)
    # A threshold that rounds up would take the next value with it.
    rounded = np.where((kinds != LEAF) & (rounded > numbers), np.nextafter(rounded, -largest), rounded)
    sets = np.array(level_sets, dtype=bool).reshape(-1, LEVEL_SLOTS)
    return Trees(kinds.astype(np.int64), columns.astype(np.int64), rounded, np.array(ends, dtype=np.int64), sets)
