"""A verdict with what it was made from, so that its causes are worked out only when they are wanted."""

from typing import NamedTuple, Self

from mailmargin.spam.message import Message, read_message
from mailmargin.spam.results import Verdict
from mailmargin.spam.verdicts.judge import Judge
from mailmargin.spam.verdicts.marking import other_filters_verdict
from mailmargin.spam.verdicts.reasons import main_causes


class Judged(NamedTuple):
    judge: Judge
    message: Message
    verdict: Verdict

    @classmethod
    def of(cls, judge: Judge, raw: bytes, *, deliver: bool, own_headers: bool) -> Self:
        return cls.of_message(judge, read_message(raw), deliver=deliver, own_headers=own_headers)

    @classmethod
    def of_message(cls, judge: Judge, message: Message, *, deliver: bool, own_headers: bool) -> Self:
        """`deliver` also counts the message as delivered. With `own_headers`, another filter's verdict files it."""
        judge = judge.ready_for(message.excerpt)
        if not deliver:
            return cls(judge, message, judge.classify(message))
        filed_as = other_filters_verdict(message.head) if own_headers else None
        return cls(judge, message, judge.deliver(message, filed_as))

    def why(self) -> str:
        """Why the message was junked, in plain words. Empty if it was not, or if a rule is the reason."""
        if self.verdict.label != "spam" or self.verdict != self.judge.verdict(self.verdict.margin):
            return ""
        return main_causes(self.judge, self.message)
