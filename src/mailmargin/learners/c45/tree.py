"""A tree as arrays, and the way of a row through it. A row whose tested value is unknown takes every branch in part."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from mailmargin.learners.tallies import NO_WEIGHT
from mailmargin.support.jit import compiled

# The columns of `Tree.links`.
ATTRIBUTE = 0
FIRST_CHILD = 1
CHILDREN = 2

UNKNOWN = -1  # In place of a branch, for a row whose tested value is unknown.


class Tree(NamedTuple):
    """Node 0 is the root, and a node's children lie side by side. A leaf has none."""

    links: np.ndarray  # [nodes, 3]
    thresholds: np.ndarray  # Values above it take the second branch. NaN: a branch for each nominal level.
    weights: np.ndarray  # [nodes, 2]: the training weight of each class.


class Rows(NamedTuple):
    """A CSR matrix: row r has `attributes` and `values` from `starts[r]` to `starts[r + 1]`."""

    starts: np.ndarray
    attributes: np.ndarray
    values: np.ndarray


def as_rows(matrix: sparse.csr_array) -> Rows:
    return Rows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data)


@compiled
def _branch(attributes: np.ndarray, values: np.ndarray, low: int, high: int, attribute: int, threshold: float) -> int:
    """The branch of the row whose entries run from `low` to `high` in the arrays of `Rows`, by binary search."""
    size = high - low
    while size > 1:
        half = size >> 1
        if attributes[np.uint64(low + half)] <= attribute:
            low += half
        size -= half
    value = values[np.uint64(low)] if size and attributes[np.uint64(low)] == attribute else 0.0
    if np.isnan(value):
        return UNKNOWN
    if np.isnan(threshold):
        return int(value)
    return 1 if value > threshold else 0


@compiled
def branches_at(tree: Tree, node: int, table: Rows, rows: np.ndarray) -> np.ndarray:
    """The branch that each of `rows` [chosen] takes at `node`, or UNKNOWN."""
    attribute, threshold = tree.links[node, ATTRIBUTE], tree.thresholds[node]
    starts, attributes, values = table
    branches = np.empty(len(rows), np.int64)
    for at, row in enumerate(rows):
        branches[at] = _branch(attributes, values, starts[row], starts[row + 1], attribute, threshold)
    return branches


@compiled
def divide(rows: np.ndarray, weights: np.ndarray, branches: np.ndarray, count: int) -> list:
    """(rows, weights) for each of `count` branches, from three arrays of [chosen].

    Rows of unknown value go to every branch, in proportion to its known weight.
    """
    sizes = np.zeros(count, np.int64)
    known = np.zeros(count)
    unknown = 0
    all_known = 0.0
    for at, branch in enumerate(branches):
        if branch == UNKNOWN:
            unknown += 1
        else:
            sizes[branch] += 1
            known[branch] += weights[at]
            all_known += weights[at]
    ends = np.zeros(count + 1, np.int64)
    for branch in range(count):
        ends[branch + 1] = ends[branch] + sizes[branch] + (unknown if sizes[branch] else 0)
    filled = ends[:count].copy()
    new_rows, new_weights = np.empty(ends[count], np.int64), np.empty(ends[count])
    for at, taken in enumerate(branches):
        first, last = (0, count) if taken == UNKNOWN else (taken, taken + 1)
        for branch in range(first, last):
            if ends[branch + 1] > ends[branch]:
                share = known[branch] / all_known if taken == UNKNOWN else 1.0
                new_rows[filled[branch]] = rows[at]
                new_weights[filled[branch]] = weights[at] * share
                filled[branch] += 1
    return [(new_rows[ends[b] : ends[b + 1]], new_weights[ends[b] : ends[b + 1]]) for b in range(count)]


@compiled
def descend(tree: Tree, top: int | np.integer, table: Rows, rows: np.ndarray) -> list:
    """(position in `rows`, leaf, share of the row) for every leaf below `top` that each row reaches."""
    links, thresholds, weights = tree
    starts, attributes, values = table
    arrivals = [(0, 0, 0.0) for _ in range(0)]  # Empty, but Numba can tell its type.
    waiting = [(0, 0.0) for _ in range(0)]
    for at, row in enumerate(rows):
        waiting.append((int(top), 1.0))
        while waiting:
            node, share = waiting.pop()
            while links[node, CHILDREN]:
                attribute = links[node, ATTRIBUTE]
                branch = _branch(attributes, values, starts[row], starts[row + 1], attribute, thresholds[node])
                if branch == UNKNOWN:
                    break
                node = links[node, FIRST_CHILD] + branch
            if not links[node, CHILDREN]:
                arrivals.append((at, node, share))
            for child in range(links[node, FIRST_CHILD], links[node, FIRST_CHILD] + links[node, CHILDREN]):
                weight = weights[child, 0] + weights[child, 1]
                if weight > 0:
                    waiting.append((child, share * weight / (weights[node, 0] + weights[node, 1])))
    return arrivals


@compiled
def positive_shares(tree: Tree, table: Rows, rows: np.ndarray) -> np.ndarray:
    """For each row, the share of class 1 in its leaf. A leaf that no training row reached speaks as its parent."""
    links, _, weights = tree
    leaf_shares = np.empty(len(links))
    leaf_shares[0] = weights[0, 1] / (weights[0, 0] + weights[0, 1])
    for node in range(len(links)):
        for child in range(links[node, FIRST_CHILD], links[node, FIRST_CHILD] + links[node, CHILDREN]):
            weight = weights[child, 0] + weights[child, 1]
            leaf_shares[child] = weights[child, 1] / weight if weight > NO_WEIGHT else leaf_shares[node]
    shares = np.zeros(len(rows))
    for start in range(0, len(rows), 1024):  # In blocks, since a row of unknown values arrives at every leaf.
        for at, leaf, share in descend(tree, np.int64(0), table, rows[start : start + 1024]):
            shares[start + at] += share * leaf_shares[leaf]
    return shares


def without_dead_nodes(tree: Tree) -> Tree:
    """The tree without what pruning cut off, parents before their children."""
    levels = [np.zeros(1, dtype=np.int64)]
    while len(levels[-1]):
        _, first, count = tree.links[levels[-1]].T
        levels.append(np.repeat(first - np.cumsum(count) + count, count) + np.arange(count.sum()))
    kept = np.concatenate(levels)
    links = tree.links[kept]
    links[:, FIRST_CHILD] = 1 + np.cumsum(links[:, CHILDREN]) - links[:, CHILDREN]
    return Tree(links, tree.thresholds[kept], tree.weights[kept])
