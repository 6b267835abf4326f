"""Verdicts with meaning on: from both views, or else from the plain one with a note that says why."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mailmargin.spam.learning import weights
from mailmargin.spam.learning.record import RECORD_WINDOW, Evidence, read_evidence
from mailmargin.spam.learning.thresholds import HIGHEST_SPAM, Calibration
from mailmargin.spam.lessons.meaning import NOT_READY
from mailmargin.spam.lessons.replica import State
from mailmargin.spam.meaning.choice import MEANING, Choice, stored_choice
from mailmargin.spam.meaning.encoder import ModelTrouble, encoder_in
from mailmargin.spam.meaning.fitting import joint_evidence
from mailmargin.spam.meaning.view import CLOSE_CALL, SHARE
from mailmargin.spam.message import Message
from mailmargin.spam.results import Label, Thresholds, Verdict
from mailmargin.spam.store.queries import MAIN, Queries
from mailmargin.spam.verdicts.judge import NO_OPINION, CountVerdict, Judge, NoteDelivery, Opinion, leans_on

# The spam threshold's floors and reserves are made for the plain margin. Ham strays less far in the mean of two.
_LESS_WARY = 0.15


def make_judge(
    own: State, main: State | None, user: str | None, note: NoteDelivery, count: CountVerdict, home: Path
) -> Judge:
    choice = stored_choice((main or own).facts.get(MEANING, {}))
    if choice is None:
        return Judge(own, main, user, note, count)
    return TwoViews(own, main, user, note, count, choice, home)


class TwoViews(Judge):
    """For a user who leans, the main model's second view takes its share of the main model's margin only.

    What that user has taught then moves their margins just as far as it would with meaning off.
    """

    def __init__(
        self,
        own: State,
        main: State | None,
        user: str | None,
        note: NoteDelivery,
        count: CountVerdict,
        choice: Choice,
        home: Path,
    ) -> None:
        self._source = main if main is not None and leans_on(own, main) else own
        self._view = self._source.second_view
        self._has_view = len(self._view.ids) > 0
        is_current = self._view.is_ready and self._source.manifest.sentence_model == choice.fingerprint
        self._is_ready = is_current or not self._source.manifest.lessons
        self.encoder = encoder_in(choice.folder(home))
        self._arguments = own, main, user, note, count
        self._fallbacks: dict[str, Judge] = {}
        super().__init__(*self._arguments)

    def plain(self, why: str) -> Judge:
        """The plain margins and thresholds, with `why` in each reason."""
        if why not in self._fallbacks:
            self._fallbacks[why] = Judge(*self._arguments, trouble=why)
        return self._fallbacks[why]

    def in_force(self) -> Judge:
        trouble = self.encoder.trouble() or ("" if self._is_ready else NOT_READY)
        return self.plain(trouble) if trouble else self

    def ready_for(self, excerpt: bytes | None = None) -> Judge:
        try:
            if excerpt is None:
                self.encoder.load()
            elif self._is_close(super().margin(excerpt)):
                self.encoder.vector(excerpt)
        except ModelTrouble as error:
            return self.plain(str(error))
        return self

    def is_slow_for(self, excerpt: bytes) -> bool:
        """Whether the sentence model would have to run."""
        return self._is_close(super().margin(excerpt)) and self.encoder.remembered(excerpt) is None

    def deliver(self, message: Message, filed_as: Label | None = None) -> Verdict:
        judge = self.ready_for(message.excerpt)
        return super().deliver(message, filed_as) if judge is self else judge.deliver(message, filed_as)

    def classify(self, message: Message) -> Verdict:
        judge = self.ready_for(message.excerpt)
        return super().classify(message) if judge is self else judge.classify(message)

    def margin(self, excerpt: bytes) -> float:
        return self._joint(excerpt, super().margin(excerpt))

    def margins(self, excerpts: Sequence[bytes]) -> np.ndarray:
        return np.array(list(map(self._joint, excerpts, super().margins(excerpts).tolist())))

    def second_opinion(self, excerpt: bytes) -> Opinion:
        return self._opinion(excerpt, super().margin(excerpt))

    def plain_thresholds(self, excerpt: bytes) -> Thresholds:
        plain = super().margin(excerpt)
        shift = self._joint(excerpt, plain) - plain
        return Thresholds(self.thresholds.ham - shift, self.thresholds.spam - shift)

    def evidence(self, queries: Queries, limit: int = RECORD_WINDOW) -> Evidence:
        is_joint = self._has_view and (not self.leans or queries.owner == MAIN)
        return joint_evidence(queries, limit) if is_joint else read_evidence(queries, limit)

    def _calibration_of(self, state: State) -> Calibration:
        if state is not self._source or not self._has_view:
            return super()._calibration_of(state)
        calibration = Calibration(*self._view.calibration).shifted(state.manifest.threshold_shift)
        is_borne_out = calibration.spam < HIGHEST_SPAM
        return calibration._replace(spam=calibration.spam - _LESS_WARY) if is_borne_out else calibration

    def _is_close(self, plain: float) -> bool:
        return self._has_view and abs(plain) < CLOSE_CALL

    def _opinion(self, excerpt: bytes, plain: float) -> Opinion:
        if not self._is_close(plain):
            return NO_OPINION
        try:
            return Opinion(SHARE, float(self._view.margins(self.encoder.vector(excerpt))))
        except ModelTrouble:
            return NO_OPINION

    def _joint(self, excerpt: bytes, plain: float) -> float:
        share, second = self._opinion(excerpt, plain)
        replaced = weights.margin(excerpt, self.prior) if share and self.leans else plain
        return plain + share * (second - replaced)
