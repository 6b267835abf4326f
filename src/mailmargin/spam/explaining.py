"""Which words and headers made a margin."""

from mailmargin.spam.judge import Judge
from mailmargin.spam.message import Message
from mailmargin.spam.results import Contribution, Explanation


def explain(judge: Judge, message: Message) -> Explanation:
    verdict = judge.classify(message)
    parts = message.excerpt.split(b"\f")[:3]
    contributions = []
    for k, place in enumerate(("headers", "text", "structure")):
        alone = b"\f" * k + parts[k] + b"\f" * (3 - k)
        contributions.append(Contribution(place, parts[k][:30].decode(errors="replace"), judge.margins([alone])[0]))
    return Explanation(verdict, 0.0, sorted(contributions, key=lambda item: -abs(item.weight)))
