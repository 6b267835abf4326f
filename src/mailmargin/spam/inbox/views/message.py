"""An open message: why it got its verdict, and what it says."""

from collections.abc import Sequence
from typing import Any

from mailmargin.spam.filter import Filter
from mailmargin.spam.inbox.views.body import read_for_display
from mailmargin.spam.inbox.views.highlights import Pieces, with_hits, with_strong_words
from mailmargin.spam.inbox.views.senders import address_of
from mailmargin.spam.message import read_message
from mailmargin.spam.verdicts.marking import delivered_verdict
from mailmargin.spam.verdicts.reasons import Evidence, in_plain_words
from mailmargin.support.text import printable

_SUBJECT_CHARACTERS = 1000
_NUMBERS_A_TOPIC = 6  # Contributions listed one by one. The rest are summed.


def describe_content(spam_filter: Filter, raw: bytes, terms: Sequence[str]) -> dict[str, Any]:
    """The hits of a search are highlighted if there is one, and otherwise the words that weigh most."""
    message = read_message(raw)
    judge, explanation = spam_filter.judge().ready_for(message.excerpt), spam_filter.explain(raw)
    reasons = in_plain_words(judge, explanation)
    body = read_for_display(message)

    def highlighted(text: str) -> Pieces:
        return with_hits(text, terms) if terms else with_strong_words(text, explanation.contributions)

    return body._asdict() | {
        "subject": highlighted(printable(message.subject[:_SUBJECT_CHARACTERS])),
        "text": highlighted(body.text),
        "asides": [{"title": title, "text": highlighted(text)} for title, text in body.asides],
        "sentence": reasons.sentence,
        "evidence": [_describe_evidence(evidence) for evidence in reasons.evidence],
        "probability": explanation.verdict.probability,
        "delivered": delivered_verdict(message.head),
        "accepted_in_vain": address_of(message.head) in judge.rules.accepted and not spam_filter.ruling(message),
    }


def _describe_evidence(evidence: Evidence) -> dict[str, Any]:
    listed, others = evidence.contributions[:_NUMBERS_A_TOPIC], evidence.contributions[_NUMBERS_A_TOPIC:]
    numbers = [(printable(place), printable(text), weight) for place, text, weight in listed]
    if others:
        numbers.append(("", f"{len(others):,} more", sum(other.weight for other in others)))
    return {"topic": evidence.topic, "weight": evidence.weight, "examples": evidence.examples, "numbers": numbers}
