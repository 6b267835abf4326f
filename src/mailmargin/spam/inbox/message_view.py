"""An open message: its text in pieces, each with the weight that it added to the margin, and the other reasons."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from mailmargin.spam.inbox.lists import describe_row
from mailmargin.spam.inbox.review import Review
from mailmargin.spam.message import read_message
from mailmargin.spam.reading.headers import raw_fields
from mailmargin.spam.results import Contribution
from mailmargin.support.errors import MailmarginError
from mailmargin.support.text import printable

SHOWN_CHARACTERS = 200_000
_SUBJECT_CHARACTERS, _ATTACHMENTS = 1000, 100
_REASONS_A_SIDE = 4
_HIGHLIGHTED_WORDS, _MOST_HIGHLIGHTS = 14, 500
_FAINTEST = 0.2  # Of the strongest word's weight.

_VERDICT = re.compile(r"\bverdict=(ham|unsure|spam)\b")
_BLANK_LINES = re.compile(r"\n{3,}")


def open_message(review: Review, row: int) -> dict[str, Any]:
    review.scores.freshen(np.array([row]))
    shown = describe_row(review, row, review.scores.bands())
    try:
        raw = review.read(row)
    except MailmarginError as error:
        return shown | {"problem": str(error), "content": None}
    message, explanation = read_message(raw), review.filter.explain(raw)
    contributions = [found for found in explanation.contributions if found.weight]
    strongest = max((abs(found.weight) for found in contributions), default=1.0)
    text = message.text
    content = {
        "probability": explanation.verdict.probability,
        "rule": ruling.reason if (ruling := review.filter.ruling(message)) else None,
        "delivered": _delivered_as(message.head),
        "strongest": strongest,
        "reasons": [reason._asdict() for towards_spam in (False, True) for reason in _top(contributions, towards_spam)],
        "subject": highlight(printable(message.subject[:_SUBJECT_CHARACTERS]), contributions),
        "text": highlight(_plain(text[:SHOWN_CHARACTERS]), contributions),
        "cut": len(text) > SHOWN_CHARACTERS,
        "attachments": [printable(name) for name in message.attachments[:_ATTACHMENTS]],
    }
    problem = "This message is damaged, or is not mail. It was scored on what could be read."
    return shown | {"problem": problem if shown["unreadable"] else None, "content": content}


def highlight(text: str, contributions: Iterable[Contribution]) -> list[tuple[str, float]]:
    """`text` in pieces that join up to it again. A piece that is not a strong word has the weight 0."""
    weights: dict[str, float] = defaultdict(float)
    for found in contributions:
        if found.place in ("subject", "text") and found.text.strip():
            weights[found.text.lower()] += found.weight
    words = sorted(weights, key=lambda word: -abs(weights[word]))[:_HIGHLIGHTED_WORDS]
    words = [word for word in words if abs(weights[word]) >= _FAINTEST * abs(weights[words[0]])]
    if not words:
        return [(text, 0.0)]
    choices = "|".join(map(_whole_word, sorted(words, key=len, reverse=True)))
    pieces = re.split(f"({choices})", text, maxsplit=_MOST_HIGHLIGHTS, flags=re.IGNORECASE)
    return [(piece, weights.get(piece.lower(), 0.0) if at % 2 else 0.0) for at, piece in enumerate(pieces) if piece]


def _whole_word(word: str) -> str:
    """A pattern that does not match inside a longer word, in scripts that put spaces between words."""
    before, after = (edge.isalnum() and edge < "\u0e00" for edge in (word[0], word[-1]))
    return r"(?<![^\W_])" * before + re.escape(word) + r"(?![^\W_])" * after


def _top(contributions: list[Contribution], towards_spam: bool) -> list[Contribution]:
    found = [reason for reason in contributions if (reason.weight > 0) == towards_spam][:_REASONS_A_SIDE]
    return [reason._replace(text=printable(reason.text), place=printable(reason.place)) for reason in found]


def _delivered_as(head: bytes) -> str | None:
    """The verdict that `spam filter` or the daemon wrote into the message."""
    found = _VERDICT.search(" ".join(raw_fields(head, "X-Spam-Status")[:1]))
    return found[1] if found else None


def _plain(text: str) -> str:
    """Without control characters, the overrides that reorder letters, or runs of empty lines."""
    lines = (printable(line.expandtabs(4)).rstrip() for line in text.splitlines())
    return _BLANK_LINES.sub("\n\n", "\n".join(lines)).strip("\n")
