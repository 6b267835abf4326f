"""RIPPERk, from Cohen's "Fast effective rule induction", 1995. The rules describe the rows whose truth is true.

Each rule is grown on two thirds of the rows still uncovered and pruned on the rest. Rules are added until the
description length is 64 bits past its least. Each optimisation pass sets every rule against a fresh replacement and a
revision of itself, keeps the shortest, covers what is left, and deletes the rules that lengthen the description.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from mailmargin.learners.conditions import Condition, Test
from mailmargin.learners.ripper.gain import NO_CONDITION, best_condition
from mailmargin.learners.ripper.lengths import exception_bits, rule_bits
from mailmargin.learners.ripper.rules import Coverage, Rule
from mailmargin.learners.tallies import bin_rows, class_weights, tally_rows

SURPLUS_BITS = 64  # Cohen's allowance: rules are added until the description is this much longer than its least.


class Constraints(NamedTuple):
    allowed: np.ndarray  # For each attribute and `Test`.
    given: list[Rule]  # Rules that hold whatever the rows say.
    max_conditions: float
    min_cover: float


class Induction:
    def __init__(
        self,
        matrix: sparse.csr_array,
        truth: np.ndarray,
        weights: np.ndarray,
        level_counts: np.ndarray,
        constraints: Constraints,
        random: np.random.RandomState,
    ) -> None:
        self.cover = Coverage(matrix)
        self._truth, self._weights, self._constraints, self._random = truth, weights, constraints, random
        self._data = bin_rows(matrix, truth, level_counts)
        self._by_class = np.stack([weights * ~truth, weights * truth])
        self._totals = self._by_class.sum(axis=1)
        self._given = self.cover.any_rule(constraints.given)
        bins = len(self._data.bin_value)
        self._every_bin, self._scratch = np.arange(bins, dtype=np.uint32), np.zeros((bins, 2))
        self._lines = np.empty((len(truth) + 1, 3))
        values = np.bincount(self._data.bin_attribute, minlength=len(level_counts)) + 1
        self._possible_conditions = float(np.where(level_counts > 0, level_counts, 2 * values).sum())

    def learn(self, passes: int) -> list[Rule]:
        """The rules beyond the given ones."""
        rules = self._with_more([])
        for _ in range(passes):
            rules = self._without_costly(self._with_more(self._optimised(rules)))
        return rules if passes else self._without_costly(rules)

    def _with_more(self, rules: list[Rule]) -> list[Rule]:
        rules, covered = list(rules), self._given | self.cover.any_rule(rules)
        theory, least = 0.0, self._exception_bits(covered)
        while (self._truth & ~covered).any():
            growing, pruning = self._split(~covered)
            rule = self._pruned_alone(self._grown((), growing), pruning)
            added = self.cover.rule(rule) & ~covered
            wrong, right = self._by_class @ added
            covered = covered | added
            theory += self._rule_bits(rule)
            length = theory + self._exception_bits(covered)
            if not rule or wrong >= right or length > least + SURPLUS_BITS:
                break
            rules.append(rule)
            least = min(least, length)
        return rules

    def _optimised(self, rules: list[Rule]) -> list[Rule]:
        rules, earlier = list(rules), self._given
        covering = self._covering(rules)
        for position, rule in enumerate(rules):
            covering -= self.cover.rule(rule)
            others = covering > 0
            growing, pruning = self._split(~earlier)
            pruning &= ~others
            rivals = [self._pruned_in_set(self._grown(start, growing), pruning) for start in (rule, ())]
            variants = [rule, *filter(None, rivals)]
            lengths = [self._rule_bits(one) + self._exception_bits(others | self.cover.rule(one)) for one in variants]
            rules[position] = variants[int(np.argmin(lengths))]
            mask = self.cover.rule(rules[position])
            covering += mask
            earlier = earlier | mask
        return rules

    def _without_costly(self, rules: list[Rule]) -> list[Rule]:
        """Delete, from the last rule back, each one without which the whole description is no longer."""
        kept, covering = [], self._covering(rules)
        for rule in reversed(rules):
            without = covering - self.cover.rule(rule)
            wrong, right = self._by_class @ ((covering > 0) & (without == 0))
            saved = self._exception_bits(without > 0) - self._exception_bits(covering > 0)
            if right > wrong and saved > self._rule_bits(rule):
                kept.append(rule)
            else:
                covering = without
        return kept[::-1]

    def _split(self, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Masks of two thirds and one third of each class."""
        pruning = np.zeros(len(mask), dtype=bool)
        for members in (mask & self._truth, mask & ~self._truth):
            pruning[self._random.permutation(np.flatnonzero(members))[2::3]] = True
        return mask & ~pruning, pruning

    def _grown(self, rule: Rule, growing: np.ndarray) -> Rule:
        """Add conditions until the rule covers no wrong row, or none gains."""
        allowed, _, max_conditions, min_cover = self._constraints
        rows, among = np.flatnonzero(growing & self.cover.rule(rule)), self._every_bin
        while len(rule) < max_conditions:
            weights = self._weights[rows]
            totals = class_weights(self._data.labels, rows, weights)
            if not min(totals):
                break
            tally = tally_rows(self._data, rows, weights, among, self._scratch)
            attribute, test, value = best_condition(self._data, tally, totals, allowed, min_cover, self._lines)
            if attribute == NO_CONDITION:
                break
            rule += (Condition(attribute, Test(test), value),)
            rows, among = rows[self.cover.condition(rule[-1])[rows]], tally.bins
        return rule

    def _pruned_alone(self, rule: Rule, pruning: np.ndarray) -> Rule:
        """The start of the rule with the best (p - n) / (p + n), smoothed so that covering nothing is worth 0."""
        wrong, right = self._covered_by_starts(rule, pruning)
        return rule and rule[: 1 + int(np.argmax((right - wrong) / (right + wrong + 2)))]

    def _pruned_in_set(self, rule: Rule, pruning: np.ndarray) -> Rule:
        """The start of the rule that leaves the fewest errors among rows which no other rule covers."""
        wrong, right = self._covered_by_starts(rule, pruning)
        return rule and rule[: 1 + int(np.argmax(right - wrong))]

    def _covered_by_starts(self, rule: Rule, mask: np.ndarray) -> np.ndarray:
        """The weight of each class that the first 1, 2, ... conditions cover."""
        rows, covered = np.flatnonzero(mask), np.zeros((2, len(rule)))
        for position, condition in enumerate(rule):
            rows = rows[self.cover.condition(condition)[rows]]
            covered[:, position] = self._by_class[:, rows].sum(axis=1)
        return covered

    def _covering(self, rules: list[Rule]) -> np.ndarray:
        """How many rules cover each row, the given ones counting as one."""
        return sum(map(self.cover.rule, rules), self._given.astype(np.int32))

    def _rule_bits(self, rule: Rule) -> float:
        return rule_bits(len(rule), self._possible_conditions)

    def _exception_bits(self, covered: np.ndarray) -> float:
        inside = self._by_class @ covered
        outside = self._totals - inside
        return exception_bits(inside.sum(), outside.sum(), inside[0], outside[1])
