"""A verdict's reasons in plain words: one sentence, and the evidence under names that anyone knows."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from mailmargin.spam.learning import weights
from mailmargin.spam.message import Message
from mailmargin.spam.reading.excerpt import END, FIELDS, ROUTE, SECTIONS, STRUCTURE, TEXT
from mailmargin.spam.results import Contribution, Explanation, Verdict
from mailmargin.spam.verdicts.judge import Judge
from mailmargin.support.text import printable

WORDS = "the words"
MEANING = "its meaning"
SENDER = "the sender"
LINKS = "the links"
SENDING = "how it was sent"

# A cause is named if it weighs at least this share of the strongest one on its side.
_NAMED_SHARE = 0.3
# Causes in a sentence, and examples of a cause. More are hard to repeat.
_MOST_NAMED = 3
# Characters of the sender's own text in one example.
_EXAMPLE_CHARACTERS = 40
# Shorter words are mostly grammar ("for", "your"), which tells a person nothing.
_TELLING_WORD_BYTES = 5
# The probability of spam above which "unsure" looks odd, and so gets a reason of its own.
_PROBABLY_SPAM = 0.75

_SENDER_FIELDS = ("From", "Reply-To", "Sender", "Return-Path", "Errors-To", "Organization")
_FORMAT = "its format"
_ASPECTS_OF_SENDING = {
    "the servers it came through": ("Received", "X-Originating-Ip"),
    "the program that wrote it": ("X-Mailer", "User-Agent", "X-Mimeole", "Message-Id"),
    "who it is addressed to": ("To", "Cc"),
    "the message it replies to": ("In-Reply-To", "References"),
    "its mailing list": ("List-Id", "List-Unsubscribe", "Precedence"),
    "its priority mark": ("X-Priority", "X-Msmail-Priority", "Importance"),
}
_ASPECT_OF_FIELD = {field: aspect for aspect, fields in _ASPECTS_OF_SENDING.items() for field in fields}

_LINK = re.compile(r"(?:(?:https?|ftp)://(?:[^/@\s]*+@)?|mailto:|(?=www\.))([^/?#\s]++)", re.IGNORECASE)
_ONE_WORD = re.compile(r"[$£€]?\w[\w,-]*+%?")
_ADDRESS = re.compile(r"[^\s<>\"]++(?=>)|^[^\s<>@]++@\S++")
_SENDER_LINE = re.compile(rf"^(?:{'|'.join(_SENDER_FIELDS)}):.*+\n".encode(), re.IGNORECASE | re.MULTILINE)


class Evidence(NamedTuple):
    """All that one topic added to the margin. Positive weights point to spam."""

    topic: str
    weight: float
    examples: list[str]  # What weighs most in the topic's own direction. They may hold the sender's text.
    contributions: list[Contribution]  # Strongest first.


class Reasons(NamedTuple):
    sentence: str
    evidence: list[Evidence]  # Strongest first.


def in_plain_words(judge: Judge, explanation: Explanation) -> Reasons:
    by_topic = defaultdict(list)
    for contribution in explanation.contributions:
        by_topic[topic_of(contribution)].append(contribution)
    evidence = [_evidence(topic, contributions) for topic, contributions in by_topic.items()]
    evidence.sort(key=lambda found: -abs(found.weight))
    return Reasons(_sentence(judge, explanation.verdict, evidence), evidence)


def main_causes(judge: Judge, message: Message) -> str:
    """The topics that point to spam, as in "the words and how it was sent". It holds none of the sender's text.

    This is for delivery, and costs about two margins. It scores each section of the excerpt alone, so a link in plain
    text counts among the words, and the sender's share of the header is an estimate.
    """
    sections = message.excerpt.split(END)
    sender_lines = b"".join(_SENDER_LINE.findall(sections[FIELDS]))
    pieces = [(FIELDS, sender_lines), *((index, sections[index]) for index in (FIELDS, TEXT, STRUCTURE, ROUTE))]
    excerpts = [END * index + piece + END * (SECTIONS - index) for index, piece in pieces]
    sender, fields, text, structure, route = weights.margins(excerpts, judge.weights, judge.prior).tolist()
    # A section's features are scaled to a fixed length, so a part of it weighs more alone than in its place.
    sender *= math.sqrt(len(sender_lines) / len(sections[FIELDS]))
    totals = {WORDS: text, SENDER: sender, LINKS: 0.0, SENDING: fields - sender + route}
    totals[LINKS if b"://" in sections[STRUCTURE] else SENDING] += structure
    if (opinion := judge.second_opinion(message.excerpt)).share:
        totals = {topic: (1 - opinion.share) * weight for topic, weight in totals.items()}
        totals[MEANING] = opinion.share * opinion.margin
    return _listed(_strongest(totals))


def topic_of(contribution: Contribution) -> str:
    place = contribution.place
    if place == "meaning":
        return MEANING
    if place in ("subject", "text", "structure") and link_host(contribution.text):
        return LINKS
    if place in ("subject", "text", "Subject"):
        return WORDS
    return SENDER if place in _SENDER_FIELDS else SENDING


def link_host(link: str) -> str:
    """Where a link really leads: its host, or a mail address. Empty if it names neither."""
    found = _LINK.match(link.strip())
    return _shortened_host(found[1]) if found else ""


def is_telling(word: str) -> bool:
    """Whether a word is worth showing as a reason: a long one, a shout, or a sum of money."""
    if not _ONE_WORD.fullmatch(word):
        return False
    is_shout = len(word) > 2 and word.isupper()
    return len(word.encode()) >= _TELLING_WORD_BYTES or is_shout or word[0] in "$£€"


def _evidence(topic: str, contributions: list[Contribution]) -> Evidence:
    weight = sum(contribution.weight for contribution in contributions)
    direction = math.copysign(1, weight)
    totals: dict[str, float] = defaultdict(float)
    spellings: dict[str, str] = {}
    for contribution in contributions:
        if example := _example(topic, contribution):
            spelling = spellings.setdefault(example.lower(), example)
            totals[spelling] += direction * contribution.weight
    return Evidence(topic, weight, _strongest(totals), contributions)


def _example(topic: str, contribution: Contribution) -> str:
    """How a person would name this contribution; empty if it is not worth naming."""
    place, text, _ = contribution
    if topic == SENDING:
        return _ASPECT_OF_FIELD.get(place, _FORMAT)
    if topic == WORDS:
        return f"“{_shortened(text)}”" if place != "Subject" and is_telling(text) else ""
    if topic == LINKS:
        return link_host(text)
    address = _ADDRESS.search(text) if place == "From" else None
    return _shortened(address[0]) if address else ""


def _sentence(judge: Judge, verdict: Verdict, evidence: Sequence[Evidence]) -> str:
    by_margin = judge.verdict(verdict.margin)
    if verdict.reason != by_margin.reason:
        kind = "spam" if verdict.label == "spam" else "wanted mail"
        return f"This counts as {kind} whatever it says, because of a rule: {printable(verdict.reason)}."
    if math.isinf(judge.thresholds.spam):
        return "The filter has had too few lessons to judge any mail yet."
    for_spam, for_ham = _causes(evidence, +1), _causes(evidence, -1)
    if verdict.label == "spam":
        return f"This looks like spam{_because(for_spam)}."
    if verdict.label == "ham":
        return f"This looks like wanted mail{_because(for_ham)}."
    if verdict.probability >= _PROBABLY_SPAM:
        return f"This is probably spam{_because(for_spam)}. {_why_not_called_spam(judge)}"
    if for_spam and for_ham:
        return f"The filter cannot tell. It looks like spam by {for_spam}, but like wanted mail by {for_ham}."
    return "The filter cannot tell, because this is not much like any mail that it was taught."


def _why_not_called_spam(judge: Judge) -> str:
    if judge.own.settings.spam_threshold is not None:
        return "It is left unsure because it does not reach the spam threshold that you set."
    return "It is left unsure because junking wanted mail is the worse mistake, so the filter waits for more certainty."


def _causes(evidence: Iterable[Evidence], direction: int) -> str:
    """The main topics that point one way, each with its examples."""
    totals = {}
    for topic, weight, examples, _ in evidence:
        shown = examples[:1] if topic != WORDS else examples
        totals[f"{topic} ({', '.join(shown)})" if shown else topic] = direction * weight
    return _listed(_strongest(totals))


def _because(causes: str) -> str:
    return f", mainly because of {causes}" if causes else ""


def _strongest(totals: Mapping[str, float]) -> list[str]:
    """The few names with the largest positive totals."""
    names = sorted(totals, key=lambda name: -totals[name])[:_MOST_NAMED]
    return [name for name in names if totals[name] > 0 and totals[name] >= _NAMED_SHARE * totals[names[0]]]


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _shortened(text: str) -> str:
    text = printable(text)
    return text if len(text) <= _EXAMPLE_CHARACTERS else text[: _EXAMPLE_CHARACTERS - 1] + "…"


def _shortened_host(host: str) -> str:
    """The end of a host's name says whose it is."""
    host = printable(host)
    return host if len(host) <= _EXAMPLE_CHARACTERS else "…" + host[1 - _EXAMPLE_CHARACTERS :]
