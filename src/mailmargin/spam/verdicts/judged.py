"""A verdict with what it was made from, so that its causes are worked out only when they are wanted."""

from typing import NamedTuple

from mailmargin.spam.message import Message
from mailmargin.spam.results import Verdict
from mailmargin.spam.verdicts.judge import Judge
from mailmargin.spam.verdicts.reasons import main_causes


class Judged(NamedTuple):
    judge: Judge
    message: Message
    verdict: Verdict

    def why(self) -> str:
        """Why the message was junked, in plain words. Empty if it was not, or if a rule is the reason."""
        if self.verdict.label != "spam" or self.verdict != self.judge.verdict(self.verdict.margin):
            return ""
        return main_causes(self.judge, self.message)
