"""The held-out margins of a small classifier, from one call to the small solver for all its folds and pairs.

A held-out row stays in its problem with no cost, so the solver scores it on the way.
"""

import numpy as np

from mailmargin.support.threads import Threads
from mailmargin.svm.exact import small
from mailmargin.svm.exact.matrices import kernel_matrix
from mailmargin.svm.exact.problem import pose
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.machines import Machine
from mailmargin.svm.pairwise import class_pairs
from mailmargin.svm.stopping import Budget
from mailmargin.svm.training import Labelled, Method

# Rows of all the pairs in one fold, above which separate fits on several threads are as quick.
_MOST_PAIR_ROWS = 1000


def small_held_out_margins(
    data: Labelled, folds: np.ndarray, kernel: Kernel, machine: Machine, method: Method, budget: Budget
) -> np.ndarray | None:
    """[rows, classes - 1]: each row's margin in the pairs that its own class is in, or NaN if it is in fold -1.

    None if the problem is not of this kind, or the small solver does not finish it.
    """
    class_count = data.class_count(machine)
    fold_numbers = np.unique(folds[folds >= 0])
    is_small = len(folds) * (class_count - 1) <= _MOST_PAIR_ROWS
    if not is_small or machine.kind != "c_svc" or method.solver != "exact" or not len(fold_numbers) or budget.spent():
        return None
    # Each of these is [variables], in order of pair, then fold, then row. A pair's folds then share kernel rows.
    pairs = class_pairs(class_count)
    in_pair = (data.labels == pairs[:, :1]) | (data.labels == pairs[:, 1:])
    pair_numbers, fold_places, rows = np.nonzero(in_pair[:, None].repeat(len(fold_numbers), axis=1))
    held_out = folds[rows] == fold_numbers[fold_places]
    firsts, seconds = pairs[pair_numbers].T
    in_first = data.labels[rows] == firsts

    sizes = in_pair.sum(axis=1).repeat(len(fold_numbers))
    signs = np.where(in_first, 1.0, -1.0)
    problems = pose(machine, signs, np.where(held_out, 0.0, data.weights[rows]), np.append(0, sizes.cumsum()))
    reach = small.Reach.covering(sizes)
    kernel_rows = small.kernel_rows(kernel_matrix(data.rows, kernel, False, Threads(1), method.device), sizes, reach)
    found = small.SmallSolver(reach, method.tol, budget).attempt(kernel_rows, np.ascontiguousarray(rows), problems)
    if not found.solved.all():
        return None
    margins = np.full((len(folds), class_count - 1), np.nan)
    margins[rows[held_out], np.where(in_first, seconds - 1, firsts)[held_out]] = found.margins[held_out]
    return margins
