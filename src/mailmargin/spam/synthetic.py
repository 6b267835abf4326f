"""Seeded synthetic mail for the demo, the examples and tests. Every address is under a reserved example domain."""

import random
import string
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from textwrap import fill
from typing import Literal, NamedTuple

# fmt: off
_BLANKS = {
    "day": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"],
    "project": ["warehouse move", "spring catalogue", "billing upgrade", "library extension", "garden survey"],
    "paper": ["budget", "agenda", "floor plan", "draft report", "timetable", "contract", "test plan"],
    "item": ["bicycle pump", "desk lamp", "walking boots", "coffee grinder", "field guide", "rain jacket"],
    "prize": ["gift card", "luxury cruise", "cash prize", "new phone", "designer watch"],
    "sum": ["$950", "$4,800", "$25,000", "$1,500,000"],
    "hurry": ["today only", "final notice", "act now", "expires tonight", "last chance"],
}


class _Topic(NamedTuple):
    senders: list[str]
    subjects: list[str]
    sentences: list[str]


_HAM = [
    _Topic(
        ["Project office <projects@example.com>", "Design team <design@example.com>", "Finance <finance@example.com>"],
        ["Notes from $day's meeting", "Re: $paper for the $project", "Can we move $day's review?",
         "Updated $paper", "Question about the $project", "Re: next steps on the $project"],
        ["I have put the $paper in the team folder.", "Could you look over the $paper before $day?",
         "We agreed to hold the $project until the figures are in.", "The room is booked for $day at ten.",
         "Thanks for the comments; most are in the new version.", "The $project is a week ahead of plan.",
         "There is one open point in the $paper, marked in yellow.", "Shall we talk it through after lunch?"],
    ),
    _Topic(
        ["Corner Shop <orders@shop.example.org>", "Parcel desk <tracking@post.example.org>"],
        ["Your $item is on its way", "Receipt for order $number", "Delivery on $day", "A discount on your next $item"],
        ["Your order $number left our warehouse this morning.", "The $item should reach you by $day.",
         "You can change the delivery address in your account.", "Returns are free for thirty days.",
         "Your receipt is at https://shop.example.org/orders/$number for your records."],
    ),
    _Topic(
        ["Walking club <walks@club.example.org>", "Town library <desk@library.example.org>"],
        ["$day's walk: meet at the bridge", "Your reserved book has arrived", "Volunteers wanted for $day",
         "Photos from the weekend", "Free talk on $day evening"],
        ["We meet on $day, whatever the weather.", "Bring a packed lunch and a warm layer.",
         "It will be kept at the front desk for a week.", "New members are welcome to come along.",
         "Let us know if you need a lift.", "The talk is free, and there will be tea afterwards."],
    ),
]
_SPAM = [
    _Topic(
        ["Prize Centre <winner$number@prizes.example.net>", "Rewards <claim@rewards$number.example.net>"],
        ["You have WON a $prize!!!", "Claim your $prize - $hurry", "Congratulations! $sum is waiting"],
        ["You have been specially selected to receive a $prize!", "CLICK HERE to claim: http://win.example.net/$number",
         "This offer is 100% FREE - $hurry!", "Just pay a small handling fee to release $sum.", "No purchase needed!"],
    ),
    _Topic(
        ["Account Security <alert@secure$number.example.net>", "Parcel desk <held@parcel$number.example.net>"],
        ["Your account is suspended - $hurry", "Verify your password", "Your $item is held at customs",
         "Re: unpaid invoice $number"],
        ["We noticed unusual activity and have limited your account.", "Failure to respond will close your account.",
         "Confirm your password at http://verify.example.net/$number immediately.",
         "Enter your card details to release the $item.", "This is an automated warning: $hurry."],
    ),
    _Topic(
        ["Easy Loans <approved@loans$number.example.net>", "Wealth Insider <tips@coins$number.example.net>"],
        ["Pre-approved for $sum", "Earn $sum a week from home", "Double your money by $day", "A business proposal"],
        ["No credit check and no paperwork!", "Make $sum a week with this secret method.", "Returns are guaranteed.",
         "Send your bank details in strict confidence.", "Places are limited: http://rich.example.net/$number"],
    ),
]
# fmt: on


class SyntheticMessage(NamedTuple):
    raw: bytes
    label: Literal["spam", "ham"]


def synthetic_mail(count: int, seed: int = 0, spam_share: float = 0.4) -> list[SyntheticMessage]:
    """`count` messages in arrival order. A few borrow from the other class, so that not every verdict is sure."""
    draw, arrival = random.Random(seed), datetime(2026, 3, 2, 8, tzinfo=UTC)
    messages = []
    for serial in range(count):
        arrival += timedelta(minutes=draw.randrange(5, 120))
        is_spam = draw.random() < spam_share
        raw = _compose(draw, is_spam, arrival, f"<{seed}.{serial}@mail.example.com>")
        messages.append(SyntheticMessage(raw, "spam" if is_spam else "ham"))
    return messages


def as_mbox(messages: Iterable[SyntheticMessage]) -> bytes:
    return b"".join(b"From synthetic@example.com Mon Mar  2 08:00:00 2026\n" + raw + b"\n" for raw, _ in messages)


def _compose(draw: random.Random, is_spam: bool, arrival: datetime, message_id: str) -> bytes:
    topic, other = draw.choice(_SPAM if is_spam else _HAM), draw.choice(_HAM if is_spam else _SPAM)
    sentences, subjects = draw.sample(topic.sentences, draw.randint(2, 4)), topic.subjects
    if draw.random() < 0.08:
        sentences[1:] = draw.sample(other.sentences, 2 if is_spam else 1)
        subjects = other.subjects if is_spam else subjects
    blanks = {name: draw.choice(words) for name, words in _BLANKS.items()} | {"number": draw.randrange(1000, 9999)}
    sender, subject, body = (
        string.Template(text).substitute(blanks)
        for text in (draw.choice(topic.senders), draw.choice(subjects), " ".join(sentences))
    )
    return (
        f"From: {sender}\nTo: you@example.com\nSubject: {subject}\nDate: {format_datetime(arrival)}\n"
        f"Message-ID: {message_id}\nContent-Type: text/plain; charset=utf-8\n\n{fill(body, 72)}\n"
    ).encode()
