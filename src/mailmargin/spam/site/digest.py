"""A short message that lists recent Junk, likeliest ham first, for people who never open that folder."""

import re
from collections.abc import Iterable
from datetime import datetime
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from typing import NamedTuple

from mailmargin.spam.filter import Filter
from mailmargin.spam.folders.rules import DELETED, OWN_MAIL_DOMAIN
from mailmargin.spam.message import read_message
from mailmargin.spam.site.delivered import Delivered
from mailmargin.spam.verdicts.authentication import sole_author
from mailmargin.spam.verdicts.judged import Judged
from mailmargin.spam.verdicts.senders import Senders
from mailmargin.support.text import count, printable

_LINE_CHARACTERS = 66  # Of a subject or a sender, so that a line fits a narrow window.
_PLAIN_ADDRESS = re.compile(r"[\w.+=-]++@[\w.-]++")
# What mail programs turn into a link: a scheme, or a dot inside a host's name or a numeric address.
_LINK_PART = re.compile(r":(?=//)|(?<=\w)[.\u3002](?=[^\W\d_]{2})|(?<=\d)\.(?=\d+\.\d)")


class Junked(NamedTuple):
    rank: tuple[int, float]  # Lowest first: -1 if a rule says ham and 1 if one says spam, and then the margin.
    sender: str
    subject: str
    arrived: datetime
    why: str


def rank_junk(spam_filter: Filter, mail: Iterable[Delivered]) -> list[Junked]:
    """Likeliest ham first, by the model as it is now. What the user has taught as spam or deleted is left out."""
    judge = spam_filter.judge()
    inferred = spam_filter.inferred_identities()  # Nobody may have seen these: another filter junked some.
    ranked = []
    for delivered in mail:
        if DELETED in delivered.flags:
            continue
        message = read_message(delivered.raw)
        is_dragged = spam_filter.taught(delivered.raw) == "spam" and message.identity not in inferred
        if is_dragged:
            continue
        verdict = judge.classify(message)
        ruling = judge.ruling(message)
        band = 0 if ruling is None else {"ham": -1, "spam": 1}[ruling.label]
        why = ruling.reason if ruling and ruling.label == "spam" else Judged(judge, message, verdict).why()
        # The address, and not the display name, which is where a forger writes the name of a bank.
        sender = sole_author(message.head) or message.sender
        sender = _shortened(sender) if _PLAIN_ADDRESS.fullmatch(sender) else _defanged(sender)
        ranked.append(Junked((band, verdict.margin), sender, _defanged(message.subject), delivered.arrived, why))
    return sorted(ranked, key=lambda junked: junked.rank)


def write_digest(ranked: list[Junked], top: int, sender: str | None, recipient: str | None) -> EmailMessage:
    """Plain text with no links, so that nothing in it can be clicked."""
    lines = [
        f"{count(len(ranked), 'message')} went to Junk. Those most like wanted mail come first.",
        "If you want one, move it out of Junk, and the filter learns from that.",
    ]
    for number, junked in enumerate(ranked[:top], 1):
        lines += [
            "",
            f"{number:2}. {junked.subject or '(no subject)'}",
            f"    From {junked.sender or '(nobody)'}, {junked.arrived:%a %d %b %H:%M}",
        ]
        if junked.why:
            lines.append(f"    Why: {_defanged(junked.why)}")
    if len(ranked) > top:
        lines += ["", f"And {len(ranked) - top:,} more, each surer to be spam than these."]
    digest = EmailMessage()
    headers = {
        "From": sender or recipient,
        "To": recipient,
        "Subject": f"{count(len(ranked), 'message')} in Junk",
        "Date": formatdate(localtime=True),
        "Message-ID": make_msgid(domain=OWN_MAIL_DOMAIN),
        "Auto-Submitted": "auto-generated",
    }
    for name, value in headers.items():
        if value:
            digest[name] = value
    digest.set_content("\n".join(lines) + "\n", cte="8bit")
    return digest


def keep_out_of_junk(spam_filter: Filter, digest: EmailMessage) -> None:
    """A list of spam's subjects looks like spam, so it is made a reply to an ID that only the user's filter knows."""
    secret = make_msgid(domain=OWN_MAIL_DOMAIN)
    Senders(spam_filter).record_sent([f"Message-ID: {secret}\n\n".encode()])
    digest["References"] = secret


def _defanged(text: str) -> str:
    return _shortened(_LINK_PART.sub(r"[\g<0>]", text[: 2 * _LINE_CHARACTERS]))


def _shortened(text: str) -> str:
    text = " ".join(printable(text).split())
    return text if len(text) <= _LINE_CHARACTERS else text[: _LINE_CHARACTERS - 3] + "..."
