"""What svm-train, svm-predict and grid.py do with the lines of their files."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mailmargin.ranking.folds import assign_folds
from mailmargin.support.errors import InputError
from mailmargin.svm.compute.inputs import row_range
from mailmargin.svm.grid import fold_splits
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.libsvm.lines import Lines, as_matrices, kernel_values, serial_numbers, weight_lines
from mailmargin.svm.libsvm.model_file import INSIDE_AND_OUTSIDE, Model
from mailmargin.svm.libsvm.writing import format_table
from mailmargin.svm.machines import Machine
from mailmargin.svm.multiclass.coupling import class_probabilities
from mailmargin.svm.multiclass.cross_validation import held_out_votes
from mailmargin.svm.multiclass.sigmoids import calibrate_pairs
from mailmargin.svm.multiclass.votes import Votes
from mailmargin.svm.pairwise import PairwiseModel, class_pairs
from mailmargin.svm.stopping import Budget, Stop
from mailmargin.svm.training import Fit, Labelled, Method, check_nu, fit_machines

# Rows times the square of the classes, in a block of predictions. It bounds the memory of their margins.
_BLOCK_CELLS = 2_000_000
# Folds from which a regression's error is estimated, as in LIBSVM.
_ERROR_FOLDS = 5
# Standard deviations beyond which LIBSVM leaves an error out of that estimate.
_OUTLYING_ERROR = 5


class Problem(NamedTuple):
    lines: Lines
    machine: Machine
    labels: np.ndarray  # What each class number stands for. Empty in regression.
    data: Labelled


class Trained(NamedTuple):
    model: Model
    fit: Fit
    stop: Stop


class Measures(NamedTuple):
    """How well predictions match the labels. For a grid, each is [kernel, C], and NaN where a time limit came first."""

    percent_right: np.ndarray
    squared_error: np.ndarray  # The mean.
    squared_correlation: np.ndarray

    @classmethod
    @np.errstate(all="ignore")  # Constant predictions have no correlation.
    def of(cls, predictions: np.ndarray, truth: np.ndarray) -> "Measures":
        """The last axis of `predictions` is the rows."""
        centred = predictions - predictions.mean(axis=-1, keepdims=True)
        centred_truth = truth - truth.mean()
        spreads = np.square(centred).sum(axis=-1) * np.square(centred_truth).sum()
        return cls(
            100 * (predictions == truth).mean(axis=-1),
            np.square(predictions - truth).mean(axis=-1),
            np.square(centred @ centred_truth) / spreads,
        )


class Predictions(NamedTuple):
    labels: np.ndarray  # Or a regression's values.
    probabilities: np.ndarray  # [rows, labels], or no columns.
    decision_values: np.ndarray  # [rows, pairs], or no columns.


def make_problem(lines: Lines, machine: Machine, precomputed: bool, label_weights: Mapping[int, float]) -> Problem:
    rows = kernel_values(lines, serial_numbers(lines)) if precomputed else as_matrices(lines)[0]
    heads = lines.heads[:, 0]
    if not machine.classifies:
        labels = np.empty(0, np.int64) if machine.regresses else INSIDE_AND_OUTSIDE
        return Problem(lines, machine, labels, Labelled(rows, heads, np.ones(len(heads))))
    labels, classes = _number_classes(heads)
    if strays := label_weights.keys() - set(labels.tolist()):
        raise InputError(f"-w{min(strays)} weighs a label that no row has. The labels are {labels[:10].tolist()}.")
    weights = np.array([label_weights.get(label, 1.0) for label in labels.tolist()])[classes]
    data = Labelled(rows, classes, weights)
    check_nu(data, machine)
    return Problem(lines, machine, labels, data)


def _number_classes(heads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels, and each row's place among them. Of two, the larger is first, so that a higher margin means it."""
    found, firsts, classes = np.unique(heads, return_index=True, return_inverse=True)
    if len(odd := found[(found % 1 != 0) | (np.abs(found) >= 2**31)]):
        raise InputError(f"The label {odd[0]:g} is not a whole number below 2^31. For regression, use -s 3.")
    if len(found) < 2:
        raise InputError(f"Every row has the label {found[0]:g}. Give rows of at least two classes, or use -s 2.")
    order = np.array([1, 0]) if len(found) == 2 else np.argsort(firsts)
    return found[order].astype(np.int64), np.argsort(order)[classes]


def train(problem: Problem, kernel: Kernel, probability: bool, method: Method, budget: Budget) -> Trained:
    machine = problem.machine
    fit = fit_machines(problem.data, kernel, machine, method, budget)
    machines = fit.model.portable()
    vectors = _vector_lines(problem.lines, fit)._replace(heads=machines.coefficients.T)
    model = Model(machine.kind, kernel, problem.labels, machines.counts, machines.intercepts, vectors)
    stop = Stop.CONVERGED
    if probability and machine.classifies:
        repeats = np.ones(len(problem.lines.heads))
        sigmoids, stop = calibrate_pairs(problem.data, repeats, fit.model, machine, method, budget)
        model = model._replace(sigmoids=sigmoids)
    elif probability:
        predictions, truth, _, stop = _held_out(problem, [kernel], [machine.cost], _ERROR_FOLDS, method, budget)
        model = model._replace(laplace_scale=_laplace_scale(predictions[0, 0] - truth))
    return Trained(model, fit, Stop.worst({fit.stop, stop}))


def _vector_lines(lines: Lines, fit: Fit) -> Lines:
    if fit.model.weights is not None:
        return weight_lines(lines, fit.model.weights)
    if fit.model.kernel.name != "precomputed":
        return lines.take(fit.support)
    count = len(fit.support)
    serials = serial_numbers(lines)[fit.support].astype(np.float64)
    return Lines(lines.heads[fit.support], np.arange(count + 1), np.zeros(count, np.int32), serials)


def _laplace_scale(errors: np.ndarray) -> float:
    """The scale of a Laplace distribution of the errors, without the outliers (Lin and Weng 2004)."""
    sizes = np.abs(errors)
    deviation = np.sqrt(2) * sizes.mean()
    return float(sizes[sizes <= _OUTLYING_ERROR * deviation].mean())


def cross_validate(
    problem: Problem, kernels: Sequence[Kernel], costs: Sequence[float], folds: int, method: Method, budget: Budget
) -> tuple[Measures, Stop]:
    """A classifier's folds are stratified. More folds than rows leaves one row out at a time, as in LIBSVM."""
    predictions, truth, finished, stop = _held_out(problem, kernels, costs, folds, method, budget)
    return Measures(*(np.where(finished, measure, np.nan) for measure in Measures.of(predictions, truth))), stop


def _held_out(
    problem: Problem, kernels: Sequence[Kernel], costs: Sequence[float], folds: int, method: Method, budget: Budget
) -> tuple[np.ndarray, np.ndarray, np.ndarray, Stop]:
    """Predictions [kernel, C, rows], those rows' labels, which kernels and Cs finished, and how the fits ended."""
    machine = problem.machine
    count = len(problem.lines.heads)
    strata = problem.data.labels if machine.classifies else np.zeros(count)
    splits = fold_splits(assign_folds(strata, min(folds, count), method.seed))
    votes, finished, stop = held_out_votes(problem.data, splits, kernels, machine, costs, method, budget).checked()
    predictions = votes.only_margins() if machine.regresses else problem.labels[votes.winners()]
    tested = np.concatenate([split.test for split in splits])
    return predictions, problem.lines.heads[tested, 0], finished, stop


def predict(
    model: Model, lines: Lines, probability: bool, decision_values: bool, method: Method
) -> Iterator[Predictions]:
    """A block of rows at a time, since many classes make many margins. With `probability`, the likeliest label wins."""
    if model.kernel.name == "precomputed":
        rows = kernel_values(lines, serial_numbers(model.vectors))
        vectors = np.arange(len(model.vectors.heads))
    else:
        rows, vectors = as_matrices(lines, model.vectors)
    machines = PairwiseModel(model.kernel, vectors, model.counts, model.vectors.heads.T, model.intercepts)
    count = len(model.counts)
    step = max(16, _BLOCK_CELLS // count**2)
    for first in range(0, rows.shape[0], step):
        block = row_range(rows, slice(first, min(first + step, rows.shape[0])))
        margins = machines.margins(block, method.n_jobs, method.device)
        if not np.isfinite(margins).all():
            raise InputError("A decision value is NaN or infinity. Scale the rows as the training rows were scaled.")
        nothing = margins[:, :0]
        if model.regresses:
            yield Predictions(margins[:, 0], nothing, nothing)
            continue
        chances = class_probabilities(margins, model.sigmoids, count) if probability else nothing
        winners = chances.argmax(axis=1) if probability else Votes.of(margins, count).winners()
        shown = -margins if _runs_backwards(model) else margins
        yield Predictions(model.labels[winners], chances, shown if decision_values else nothing)


def check_outputs(model: Model, probability: bool, decision_values: bool) -> None:
    """Refuse columns that the model cannot give."""
    if probability and model.kind == "one_class":
        raise InputError("A one-class model gives no probabilities here. Use --decision-values to rank the rows.")
    if probability and not model.sigmoids and model.laplace_scale is None:
        raise InputError("This model has no probabilities. Train it with -b 1, or predict without -b 1.")
    if decision_values and model.regresses:
        raise InputError("A regression's predictions are its decision values. Leave out --decision-values.")


def format_heading(model: Model, probability: bool, decision_values: bool) -> bytes:
    """svm-predict's first line. A column headed `1/0` is a decision value, positive for 1 against 0."""
    labels = model.labels.tolist()
    columns = list(map(str, labels)) if probability else []
    if decision_values:
        labels = labels[::-1] if _runs_backwards(model) else labels
        columns += [f"{labels[first]}/{labels[second]}" for first, second in class_pairs(len(labels))]
    return f"labels {' '.join(columns)}\n".encode() if columns else b""


def format_predictions(predictions: Predictions) -> bytes:
    line = "%.17g" + " %g" * predictions.probabilities.shape[1] + " %.10g" * predictions.decision_values.shape[1]
    return format_table(np.column_stack(predictions), line)


def _runs_backwards(model: Model) -> bool:
    """svm-train lists two labels as it meets them, so its margin can be positive for the smaller."""
    return len(model.labels) == 2 and model.labels[0] < model.labels[1]
