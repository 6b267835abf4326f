"""Description lengths in bits, after Quinlan's "MDL and categorical theories (continued)", 1995."""

import math


def rule_bits(conditions: int, possible_conditions: float) -> float:
    """The cost of naming a rule's conditions among all there are; halved, since many of those mean the same."""
    if not conditions:
        return 0.0
    size = math.log2(conditions)
    size += 2 * math.log2(size) if conditions > 1 else 0
    return 0.5 * (size + _subset_bits(possible_conditions, conditions, conditions))


def exception_bits(covered: float, uncovered: float, false_positives: float, false_negatives: float) -> float:
    """The cost of naming the rows that the rules get wrong: their number, then which they are on each side.

    The larger side is coded by the errors expected of it. Quinlan expects half; with a rare class that makes any rule
    look like a saving, so here the uncovered side expects the other class's share, as in Weka.
    """
    errors, rows = false_positives + false_negatives, covered + uncovered
    share = (covered - false_positives + false_negatives) / rows
    return (
        math.log2(rows + 1)
        + _subset_bits(covered, false_positives, errors * share if covered > uncovered else false_positives)
        + _subset_bits(uncovered, false_negatives, false_negatives if covered > uncovered else errors * (1 - share))
    )


def _subset_bits(size: float, chosen: float, expected: float) -> float:
    """The cost of naming `chosen` of `size` things to a reader who expects about `expected` of them."""
    if size <= 0:
        return 0.0
    share = min(max(expected / size, 1e-12), 1 - 1e-12)
    return -chosen * math.log2(share) - (size - chosen) * math.log2(1 - share)
