"""Everything that a verdict needs, fixed at one moment: the weights, the thresholds and the sender rules."""

from collections.abc import Sequence

import numpy as np

from mailmargin.spam.learning import weights
from mailmargin.spam.learning.thresholds import Calibration, choose_thresholds
from mailmargin.spam.lessons.replica import State
from mailmargin.spam.message import Message
from mailmargin.spam.results import Ruling, Verdict
from mailmargin.spam.verdicts.rules import SenderRules

_OWN_CALIBRATION_FROM = 100  # Recorded margins of each label, before a user's thresholds replace the main model's.


class Judge:
    """`main` is the main model's state, when `own` is a user's."""

    def __init__(self, own: State, main: State | None = None, user: str | None = None) -> None:
        self.own, self.main = own, main
        states = [own] if main is None else [own, main]
        self.leans = main is not None and main.manifest.lessons > 0 and (own.manifest.leans or not own.manifest.lessons)
        self.weights, self.prior = own.model.weights, main.model.weights if main and self.leans else weights.ZERO
        self.rules = SenderRules([state.facts for state in states], user)

        manifest, self.calibration, settings = own.manifest, Calibration(*own.manifest.calibration), own.settings
        if main is not None and self.leans:
            manifest = manifest._replace(spam=manifest.spam + main.manifest.spam, ham=manifest.ham + main.manifest.ham)
            inherited = Calibration(*main.manifest.calibration)
            if self.calibration.evidence < min(_OWN_CALIBRATION_FROM, inherited.evidence):
                self.calibration = inherited
            if settings.ham_threshold is None and settings.spam_threshold is None:
                settings = main.settings
        self.manifest = manifest
        self.thresholds = ham, spam = choose_thresholds(manifest, self.calibration, settings)
        self._ham_reason, self._spam_reason = f"margin below {ham:.2f}", f"margin of {spam:.2f} or more"
        self._unsure_reason = "too few lessons" if spam == np.inf else f"margin between {ham:.2f} and {spam:.2f}"

    def classify(self, message: Message) -> Verdict:
        return self.verdict(self.margin(message.excerpt), self.ruling(message))

    def margin(self, excerpt: bytes) -> float:
        return weights.margin(excerpt, self.weights, self.prior)

    def margins(self, excerpts: Sequence[bytes]) -> np.ndarray:
        return weights.margins(excerpts, self.weights, self.prior)

    def ruling(self, message: Message) -> Ruling | None:
        return self.rules.ruling(message.head, message.excerpt)

    def verdict(self, margin: float, ruling: Ruling | None = None) -> Verdict:
        probability = self.calibration.probability(margin)
        if ruling:
            return Verdict(margin, probability, ruling.label, ruling.reason)
        if margin >= self.thresholds.spam:
            return Verdict(margin, probability, "spam", self._spam_reason)
        if margin < self.thresholds.ham:
            return Verdict(margin, probability, "ham", self._ham_reason)
        return Verdict(margin, probability, "unsure", self._unsure_reason)
