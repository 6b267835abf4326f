"""Error-based pruning. From the leaves up, a subtree gives way to a leaf or to its own largest branch if that is
predicted to err no more. A leaf's predicted errors are the upper confidence limit of its training errors.
"""

import math

import numpy as np

from mailmargin.learners.c45.tree import CHILDREN, FIRST_CHILD, UNKNOWN, Rows, Tree, branches_at, descend, divide
from mailmargin.learners.tallies import NO_WEIGHT, class_weights
from mailmargin.support.jit import compiled

SIMPLER_BY = 0.1 + 1e-6  # The simpler choice wins unless it is worse by more errors than this.


@compiled
def _upper_errors(rows: float, errors: float, deviations: float) -> float:
    """The upper end of Wilson's interval for the errors, with a continuity correction."""
    if errors + 0.5 >= rows:
        return max(rows, errors)
    rate, prior = (errors + 0.5) / rows, deviations**2 / rows
    return rows * (rate + prior / 2 + math.sqrt(prior * (rate * (1 - rate) + prior / 4))) / (1 + prior)


@compiled
def predicted_errors(negative: float, positive: float, confidence: float, deviations: float) -> float:
    """The binomial limit: exact for no errors, Wilson's from one error up, and a straight line between."""
    rows, errors = negative + positive, min(negative, positive)
    if rows < NO_WEIGHT:
        return 0.0
    if errors >= 1:
        return _upper_errors(rows, errors, deviations)
    flawless = rows * (1 - confidence ** (1 / rows))
    return flawless + errors * (_upper_errors(rows, 1.0, deviations) - flawless) if errors > 0 else flawless


@compiled
def collapse(tree: Tree) -> None:
    """In place, make a leaf of each subtree that gets no more training rows right than a leaf would."""
    links, _, weights = tree
    errors = np.zeros(len(links))
    for node in range(len(links) - 1, -1, -1):
        as_leaf = min(weights[node, 0], weights[node, 1])
        for child in range(links[node, FIRST_CHILD], links[node, FIRST_CHILD] + links[node, CHILDREN]):
            errors[node] += errors[child]
        if not links[node, CHILDREN] or errors[node] >= as_leaf - 1e-3:
            links[node, CHILDREN] = 0
            errors[node] = as_leaf


@compiled
def _errors_added(
    tree: Tree,
    top: int,
    table: Rows,
    labels: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    added: np.ndarray,
    limit: tuple[float, float],
) -> float:
    """How the predicted errors below `top` change if it takes `rows` [chosen] with `weights` [chosen] too.

    `added` [nodes, 2] is working space, and is zero before and after.
    """
    arrivals = descend(tree, top, table, rows)
    for at, leaf, share in arrivals:
        added[leaf, labels[rows[at]]] += share * weights[at]
    change = 0.0
    for _, leaf, _ in arrivals:
        if added[leaf, 0] + added[leaf, 1] > 0:
            negative, positive = tree.weights[leaf, 0], tree.weights[leaf, 1]
            change += predicted_errors(negative + added[leaf, 0], positive + added[leaf, 1], *limit)
            change -= predicted_errors(negative, positive, *limit)
            added[leaf, 0] = added[leaf, 1] = 0.0
    return change


@compiled
def _outside(rows: np.ndarray, weights: np.ndarray, branches: np.ndarray, branch: int, share: float) -> tuple:
    """The rows, and parts of rows, that do not take `branch`, which has `share` of the weight.

    The three arrays are [chosen].
    """
    other_rows, other_weights = np.empty(len(rows), np.int64), np.empty(len(rows))
    count = 0
    for at, taken in enumerate(branches):
        if taken != branch:
            other_rows[count] = rows[at]
            other_weights[count] = weights[at] * (1 - share) if taken == UNKNOWN else weights[at]
            count += 1
    return other_rows[:count], other_weights[:count]


@compiled
def prune(
    tree: Tree, table: Rows, labels: np.ndarray, rows: np.ndarray, weights: np.ndarray, limit: tuple[float, float]
) -> None:
    """Prune `tree` in place, by its training `rows` [chosen] and `weights` [chosen].

    `limit` is the confidence, and the normal deviate that leaves that much in the upper tail. A node is visited twice:
    first to send its rows down, and then, once its children are pruned, to be judged.
    """
    links, thresholds, totals = tree
    errors, added = np.zeros(len(links)), np.zeros((len(links), 2))
    unvisited = np.empty(0, np.int64)
    waiting = [(0, rows, weights, unvisited)]
    while waiting:
        node, rows, weights, branches = waiting.pop()
        first, count = links[node, FIRST_CHILD], links[node, CHILDREN]
        totals[node, 0], totals[node, 1] = class_weights(labels, rows, weights)
        errors[node] = predicted_errors(totals[node, 0], totals[node, 1], *limit)
        if not count or not len(rows):
            links[node, CHILDREN] = 0
            continue
        if not len(branches):
            branches = branches_at(tree, node, table, rows)
            waiting.append((node, rows, weights, branches))
            for branch, (part_rows, part_weights) in enumerate(divide(rows, weights, branches, count)):
                waiting.append((first + branch, part_rows, part_weights, unvisited))
            continue
        as_subtree = most = 0.0
        largest = first
        for child in range(first, first + count):
            as_subtree += errors[child]
            if totals[child, 0] + totals[child, 1] > most + NO_WEIGHT:
                largest, most = child, totals[child, 0] + totals[child, 1]
        share = most / (totals[node, 0] + totals[node, 1])
        others, other_weights = _outside(rows, weights, branches, largest - first, share)
        as_branch = errors[largest] + _errors_added(tree, largest, table, labels, others, other_weights, added, limit)
        if errors[node] < min(as_subtree, as_branch) + SIMPLER_BY:
            links[node, CHILDREN] = 0
        elif as_branch < as_subtree + SIMPLER_BY:
            thresholds[node] = thresholds[largest]
            for link in range(3):
                links[node, link] = links[largest, link]
            waiting.append((node, rows, weights, unvisited))
        else:
            errors[node] = as_subtree
