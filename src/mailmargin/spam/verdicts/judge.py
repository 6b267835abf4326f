"""Everything that a verdict needs, fixed at one moment: the weights, the thresholds and the sender rules."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mailmargin.spam.learning import weights
from mailmargin.spam.learning.record import RECORD_WINDOW, Evidence, read_evidence
from mailmargin.spam.learning.thresholds import Calibration, calibration_of, choose_thresholds, has_started
from mailmargin.spam.lessons.replica import State
from mailmargin.spam.message import Message
from mailmargin.spam.results import Label, Ruling, Thresholds, Verdict
from mailmargin.spam.store.queries import Queries
from mailmargin.spam.verdicts.rules import SenderRules

_OWN_CALIBRATION_FROM = 100  # Recorded margins of each label, before a user's thresholds replace the main model's.

NoteDelivery = Callable[[Message, Verdict, bool], None]  # The flag says that the verdict leaned on the main model.
CountVerdict = Callable[[str, bool], None]  # The flag says that the filter learns from deliveries.


class Opinion(NamedTuple):
    """The second view's margin, and its share in the message's own."""

    share: float
    margin: float


NO_OPINION = Opinion(0.0, 0.0)


def leans_on(own: State, main: State) -> bool:
    return main.manifest.lessons > 0 and (own.manifest.leans or not own.manifest.lessons)


class Judge:
    """`main` is the main model's state, when `own` is a user's. `note` and `count` must not wait.

    This is the plain filter, which `TwoViews` extends. `trouble` says why it stands in for that one, if it does.
    """

    def __init__(
        self,
        own: State,
        main: State | None,
        user: str | None,
        note: NoteDelivery,
        count: CountVerdict,
        trouble: str = "",
    ) -> None:
        self.own = own
        self.main = main
        self.trouble = trouble
        states = [own] if main is None else [own, main]
        self.leans = main is not None and leans_on(own, main)
        self.weights = own.model.weights
        self.prior = main.model.weights if main and self.leans else weights.ZERO
        self.rules = SenderRules([state.facts for state in states], user)

        manifest, settings = own.manifest, own.settings
        self.calibration = self._calibration_of(own)
        if main is not None and self.leans:
            manifest = manifest._replace(spam=manifest.spam + main.manifest.spam, ham=manifest.ham + main.manifest.ham)
            inherited = self._calibration_of(main)
            if self.calibration.evidence < min(_OWN_CALIBRATION_FROM, inherited.evidence):
                self.calibration = inherited
            if settings.ham_threshold is None and settings.spam_threshold is None:
                settings = main.settings
        self.manifest = manifest
        self.has_own_spam_threshold = settings.spam_threshold is not None
        self.thresholds = choose_thresholds(manifest, self.calibration, settings)
        self.learns_from_silence = all(state.settings.learn_from_silence for state in states)
        self._note = note if self.learns_from_silence and has_started(manifest) else None
        self._count = count

        ham, spam = self.thresholds
        notice = f"; meaning not read: {trouble}" if trouble else ""
        self._ham_reason = f"margin below {ham:.2f}{notice}"
        self._spam_reason = f"margin of {spam:.2f} or more{notice}"
        self._unsure_reason = "too few lessons" if spam == np.inf else f"margin between {ham:.2f} and {spam:.2f}"
        self._unsure_reason += notice

    def in_force(self) -> "Judge":
        """This judge, or the one that stands in for it while the sentence model is known to be in trouble."""
        return self

    def ready_for(self, excerpt: bytes | None = None) -> "Judge":
        """The same, once the sentence model has done what this message needs, or has been loaded for any."""
        return self

    def deliver(self, message: Message, filed_as: Label | None = None) -> Verdict:
        """Classify the message, and count it as delivered. One that a rule has decided teaches nothing.

        `filed_as` is the verdict of another filter that does the filing. Where the two differ, nobody sees ours, so
        nobody's silence bears it out.
        """
        ruling = self.ruling(message)
        verdict = self.verdict(self.margin(message.excerpt), ruling)
        self._count(verdict.label, self._note is not None)
        is_seen = filed_as is None or (filed_as == "spam") == (verdict.label == "spam")
        if self._note is not None and ruling is None and is_seen:
            self._note(message, verdict, self.leans)
        return verdict

    def classify(self, message: Message) -> Verdict:
        return self.verdict(self.margin(message.excerpt), self.ruling(message))

    def margin(self, excerpt: bytes) -> float:
        return weights.margin(excerpt, self.weights, self.prior)

    def margins(self, excerpts: Sequence[bytes]) -> np.ndarray:
        return weights.margins(excerpts, self.weights, self.prior)

    def second_opinion(self, excerpt: bytes) -> Opinion:
        return NO_OPINION

    def plain_thresholds(self, excerpt: bytes) -> Thresholds:
        """Where this message's plain margin would have to lie to get each verdict."""
        return self.thresholds

    def evidence(self, queries: Queries, limit: int = RECORD_WINDOW) -> Evidence:
        """An owner's record, in margins such as this judge gives."""
        return read_evidence(queries, limit)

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

    def _calibration_of(self, state: State) -> Calibration:
        return calibration_of(state.manifest)
