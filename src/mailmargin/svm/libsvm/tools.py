"""What svm-train, svm-predict and grid.py do with the lines of their files."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mailmargin.ranking.folds import assign_folds
from mailmargin.support.errors import InputError
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.libsvm.lines import Lines, as_matrices, kernel_values, serial_numbers
from mailmargin.svm.libsvm.model_file import Model
from mailmargin.svm.libsvm.writing import format_table
from mailmargin.svm.multiclass.coupling import class_probabilities
from mailmargin.svm.multiclass.cross_validation import calibrate_pairs, held_out_votes
from mailmargin.svm.multiclass.votes import Votes
from mailmargin.svm.pairwise import Labelled, Method, PairwiseModel, class_pairs, fit_pairwise
from mailmargin.svm.stopping import Budget, Stop

_BLOCK_CELLS = 2_000_000


class Problem(NamedTuple):
    lines: Lines
    labels: np.ndarray
    data: Labelled


class Trained(NamedTuple):
    model: Model
    iterations: int
    objective: float  # The dual's, summed over the pairs of classes.
    stop: Stop


class Accuracies(NamedTuple):
    percent: np.ndarray  # [kernel, C]. NaN where a time limit came first.
    stop: Stop


class Predictions(NamedTuple):
    labels: np.ndarray
    probabilities: np.ndarray  # [rows, labels], or no columns.
    decision_values: np.ndarray  # [rows, pairs], or no columns.


def make_problem(lines: Lines, precomputed: bool, label_weights: Mapping[int, float]) -> Problem:
    """Number the classes. Of two, the larger label comes first, so that a higher decision value always means it."""
    found, firsts, classes = np.unique(lines.heads[:, 0], return_index=True, return_inverse=True)
    if len(odd := found[(found % 1 != 0) | (np.abs(found) >= 2**31)]):
        raise InputError(f"The label {odd[0]:g} is not a whole number below 2^31. Only classification is supported.")
    if len(found) < 2:
        raise InputError(f"Every row has the label {found[0]:g}. Give rows of at least two classes.")
    order = np.array([1, 0]) if len(found) == 2 else np.argsort(firsts)
    labels, classes = found[order].astype(np.int64), np.argsort(order)[classes]
    if strays := label_weights.keys() - set(labels.tolist()):
        raise InputError(f"-w{min(strays)} weighs a label that no row has. The labels are {labels[:10].tolist()}.")
    weights = np.array([label_weights.get(label, 1.0) for label in labels.tolist()])[classes]
    rows = kernel_values(lines, serial_numbers(lines)) if precomputed else as_matrices(lines)[0]
    return Problem(lines, labels, Labelled(rows, classes, weights))


def train(problem: Problem, kernel: Kernel, cost: float, probability: bool, method: Method, budget: Budget) -> Trained:
    fit = fit_pairwise(problem.data, kernel, cost, method, budget)
    sigmoids, stop = [], fit.stop
    if probability:
        repeats = np.ones(len(problem.lines.heads))
        calibration = calibrate_pairs(problem.data, repeats, fit.model, cost, method, budget)
        sigmoids, stop = calibration.sigmoids, Stop.worst({stop, calibration.stop})
    coefficients, count = fit.model.coefficients.T, len(fit.support)
    if kernel.name == "precomputed":
        serials = serial_numbers(problem.lines)[fit.support].astype(np.float64)
        vectors = Lines(coefficients, np.arange(count + 1), np.zeros(count, np.int32), serials)
    else:
        vectors = problem.lines.take(fit.support)._replace(heads=coefficients)
    model = Model(kernel, problem.labels, fit.model.counts, fit.model.intercepts, sigmoids, vectors)
    return Trained(model, int(fit.iterations.sum()), float(fit.objectives.sum()), stop)


def cross_validate(
    problem: Problem, kernels: Sequence[Kernel], costs: Sequence[float], folds: int, method: Method, budget: Budget
) -> Accuracies:
    """Stratified folds. More folds than rows leaves one row out at a time, as in LIBSVM."""
    classes = problem.data.classes
    numbers = assign_folds(classes, min(folds, len(classes)), method.seed)
    votes, finished, stop = held_out_votes(problem.data, numbers, kernels, costs, method, budget)
    return Accuracies(np.where(finished, 100 * (votes.winners() == classes).mean(axis=-1), np.nan), stop)


def predict(
    model: Model, lines: Lines, probability: bool, decision_values: bool, method: Method
) -> Iterator[Predictions]:
    """A block of rows at a time, since many classes make many margins. With `probability`, the likeliest label wins."""
    count = len(model.labels)
    if probability and not model.sigmoids:
        raise InputError("This model has no probabilities. Train it with -b 1, or predict without -b 1.")
    if model.kernel.name == "precomputed":
        rows, vectors = kernel_values(lines, serial_numbers(model.vectors)), np.arange(len(model.vectors.heads))
    else:
        rows, vectors = as_matrices(lines, model.vectors)
    machines = PairwiseModel(model.kernel, vectors, model.counts, model.vectors.heads.T, model.intercepts)
    step = max(16, _BLOCK_CELLS // count**2)
    for first in range(0, rows.shape[0], step):
        margins = machines.margins(rows[first : first + step], method.n_jobs, method.device)
        if not np.isfinite(margins).all():
            raise InputError("A decision value is NaN or infinity. Scale the rows as the training rows were scaled.")
        chances = class_probabilities(margins, model.sigmoids, count) if probability else margins[:, :0]
        winners = chances.argmax(axis=1) if probability else Votes.of(margins, count).winners()
        shown = -margins if _runs_backwards(model) else margins
        yield Predictions(model.labels[winners], chances, shown if decision_values else margins[:, :0])


def format_heading(model: Model, probability: bool, decision_values: bool) -> bytes:
    """svm-predict's first line. A column headed `1/0` is a decision value, positive for 1 against 0."""
    labels = model.labels.tolist()
    columns = list(map(str, labels)) if probability else []
    if decision_values:
        labels = labels[::-1] if _runs_backwards(model) else labels
        columns += [f"{labels[first]}/{labels[second]}" for first, second in class_pairs(len(labels))]
    return f"labels {' '.join(columns)}\n".encode() if columns else b""


def format_predictions(predictions: Predictions) -> bytes:
    line = "%d" + " %g" * predictions.probabilities.shape[1] + " %.10g" * predictions.decision_values.shape[1]
    return format_table(np.column_stack(predictions), line)


def _runs_backwards(model: Model) -> bool:
    """svm-train lists two labels as it meets them, so its margin can be positive for the smaller."""
    return len(model.labels) == 2 and model.labels[0] < model.labels[1]
