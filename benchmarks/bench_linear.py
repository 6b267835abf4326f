"""`LinearSVC` beside LIBLINEAR, to the same objective, with no intercept on either side."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from benchmarks import data
from benchmarks.harness import print_table, timed
from benchmarks.mailing_shape import mailing
from mailmargin.svm import LinearSVC

SLOTS = 2**22
SOLVERS = {"hinge": (3,), "squared_hinge": (1, 2)}  # LIBLINEAR's -s: dual, and primal where it has one.
TOLERANCES = (0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 1e-4)


class Run(NamedTuple):
    seconds: float
    objective: float


def mail(messages):
    """Unit-length binary rows of hashed byte 4-grams, from the start of each message."""
    corpus, rows = data.corpus("trec06p")[:messages], []
    for _, file in corpus:
        text = np.frombuffer(file.read_bytes()[:3500].ljust(4), np.uint8).astype(np.uint32)
        grams = text[:-3] | text[1:-2] << 8 | text[2:-1] << 16 | text[3:] << 24
        slots = np.sort(grams * np.uint32(2654435761) >> 10)
        rows.append(slots[np.diff(slots, prepend=SLOTS) != 0].astype(np.int32))
    sizes = np.array([len(row) for row in rows])
    parts = (np.repeat(sizes**-0.5, sizes), np.concatenate(rows), np.append(0, sizes.cumsum()))
    return sparse.csr_matrix(parts, (len(rows), SLOTS)), np.array([label == "spam" for label, _ in corpus])


def problems(full):
    yield "trec06p, 12,000 x 2^22", *mail(12_000)
    rows, labels = data.svm_set("ijcnn1")
    yield "ijcnn1, dense", rows.toarray(), labels > 0
    rows, labels = data.svm_set("a9a")
    yield "a9a, CSR", rows, labels > 0
    for count in (4250, 20_000) if full else (4250,):
        rows, labels = mailing(count, 1, 0.5)
        yield f"mailing({count})", rows, labels > 0


def objective(rows, truth, loss, weights):
    weights = np.pad(weights, (0, rows.shape[1] - len(weights)))  # LIBLINEAR stops at the last column in use.
    shortfalls = np.maximum(0, 1 - np.where(truth, 1, -1) * (rows @ weights))
    return weights @ weights / 2 + np.sum(shortfalls if loss == "hinge" else shortfalls**2)


def loosest(fit, measure, target, tolerances):
    """The seconds and objective at the first tolerance that reaches `target`, or else at the last."""
    for tolerance in tolerances:
        seconds, weights = timed(partial(fit, tolerance))
        if (reached := measure(weights)) <= target:
            break
    return Run(timed(partial(fit, tolerance), 5)[0] if seconds < 0.3 else seconds, reached)


def fit_ours(rows, truth, loss, tolerance):
    return LinearSVC(loss=loss, fit_intercept=False, tol=tolerance).fit(rows, truth).coef_[0]


def fit_liblinear(library, problem, solver, tolerance):
    model = library.train(problem, f"-s {solver} -e {tolerance} -q")
    return np.ctypeslib.as_array(model.w, (model.nr_feature,)) * model.label[0]


def compare(library, name, rows, truth):
    # LIBLINEAR's copy into its own format is not timed. Our checks and conversions are.
    problem = library.problem(np.where(truth, 1.0, -1.0), sparse.csr_matrix(rows, dtype=np.float64))
    for loss, solvers in SOLVERS.items():
        measure, ours = partial(objective, rows, truth, loss), partial(fit_ours, rows, truth, loss)
        suited = solvers[:1] if rows.shape[1] > rows.shape[0] else solvers  # Its primal is far slower on wide rows.
        theirs = [partial(fit_liblinear, library, problem, solver) for solver in suited]
        least = measure(ours(1e-4))
        target = least * (1 + 1e-4)
        usual = [loosest(fit, measure, target, [1e-3]) for fit in (ours, theirs[0])]
        gave_up = usual[1].objective > 1.005 * least  # At its iteration limit, which no tolerance changes.
        rivals = [loosest(fit, measure, target, TOLERANCES) for fit in (theirs[1:] if gave_up else theirs)]
        best = min([usual[1], *rivals], key=lambda run: (run.objective > target, run.seconds))
        cells = []
        for our, their in (usual, (loosest(ours, measure, target, TOLERANCES), best)):
            short = f", {their.objective / least - 1:.0%} above" if their.objective > 1.005 * least else ""
            cells += [f"{our.seconds:.3f}", f"{their.seconds:.3f}{short}", f"{their.seconds / our.seconds:.1f}x"]
        yield name, loss, *cells


def run(full):
    try:
        from liblinear import liblinearutil
    except ImportError as error:
        raise data.Unavailable("needs the package liblinear-official") from error
    print_table(
        "Seconds at C=1: both at tolerance 0.001, then each at its loosest that ends within 0.01% of the optimum",
        ["Rows", "Loss", "Ours", "LIBLINEAR", "Ratio", "Ours, loosest", "LIBLINEAR, loosest", "Ratio"],
        (line for problem in problems(full) for line in compare(liblinearutil, *problem)),
    )
