"""Growing a tree from the root down. A node's largest child gets its tally by subtraction, not by counting."""

import numpy as np

from mailmargin.learners.c45.splits import NO_SPLIT, SLACK, SplitSearch, best_split
from mailmargin.learners.c45.tree import ATTRIBUTE, CHILDREN, FIRST_CHILD, Rows, Tree, branches_at, divide
from mailmargin.learners.tallies import Binned, class_weights, subtract, tally_rows
from mailmargin.support.jit import compiled


@compiled
def _with_room(tree: Tree, nodes: int) -> Tree:
    """`tree`, or a larger copy if it cannot hold so many nodes."""
    if nodes <= len(tree.links):
        return tree
    larger = Tree(np.zeros((2 * nodes, 3), np.int64), np.zeros(2 * nodes), np.zeros((2 * nodes, 2)))
    for node in range(len(tree.links)):
        larger.thresholds[node] = tree.thresholds[node]
        larger.weights[node, 0], larger.weights[node, 1] = tree.weights[node, 0], tree.weights[node, 1]
        for link in range(3):
            larger.links[node, link] = tree.links[node, link]
    return larger


@compiled
def grow(data: Binned, table: Rows, rows: np.ndarray, weights: np.ndarray, search: SplitSearch) -> Tree:
    """The unpruned tree on `rows` [chosen] with `weights` [chosen], followed by spare nodes."""
    tree = Tree(np.zeros((1, 3), np.int64), np.zeros(1), np.zeros((1, 2)))
    nodes = 1
    scratch = np.zeros((len(data.bin_value), 2))
    every_bin = np.empty(len(scratch), np.uint32)
    for place in range(len(every_bin)):
        every_bin[place] = place
    waiting = [(0, rows, weights, tally_rows(data, rows, weights, every_bin, scratch))]
    while waiting:
        node, rows, weights, tally = waiting.pop()
        negative, positive = class_weights(data.labels, rows, weights)
        tree.weights[node, 0], tree.weights[node, 1] = negative, positive
        if min(negative, positive) < SLACK or negative + positive < 2 * search.min_leaf - SLACK:
            continue
        attribute, threshold = best_split(data, tally, negative, positive, search)
        if attribute == NO_SPLIT:
            continue
        count = max(data.level_counts[attribute], 2)
        tree = _with_room(tree, nodes + count)
        tree.links[node, ATTRIBUTE] = attribute
        tree.links[node, FIRST_CHILD] = nodes
        tree.links[node, CHILDREN] = count
        tree.thresholds[node] = threshold
        parts = divide(rows, weights, branches_at(tree, node, table, rows), count)
        largest = 0
        for branch in range(count):
            if len(parts[branch][0]) > len(parts[largest][0]):
                largest = branch
        for branch, (part_rows, part_weights) in enumerate(parts):
            if branch != largest and len(part_rows):
                part = tally_rows(data, part_rows, part_weights, tally.bins, scratch)
                waiting.append((nodes + branch, part_rows, part_weights, part))
                tally = subtract(tally, part)
        waiting.append((nodes + largest, parts[largest][0], parts[largest][1], tally))
        nodes += count
    return tree
