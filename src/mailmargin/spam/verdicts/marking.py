"""Writing a verdict into a message's header, and reading it back.

Bytes are spliced, never re-serialised, so signatures still verify. The headers are SpamAssassin's, X-Spam-*, which
mail rules already know. With `own_headers` they are X-Mailmargin-*, and another filter's X-Spam-* stay as they came.
"""

import re
from typing import TYPE_CHECKING

from mailmargin.spam.reading.headers import header_end

if TYPE_CHECKING:
    from mailmargin.spam.results import Label, Verdict

REQUIRED_SCORE = 5.0  # SpamAssassin's default threshold.
MAX_SCORE = 6.0  # Under the lowest score at which common mail server rules reject or discard: amavisd's 6.31.

_SCORE_BANDS = {"ham": (-2.0, 1.9), "unsure": (2.0, REQUIRED_SCORE - 0.1), "spam": (REQUIRED_SCORE, MAX_SCORE)}
_TEXT_LENGTH = 200  # Characters of a reason, which keeps the header well under a line's limit of 998.

# An mbox envelope must stay first, and an indented line would become part of any header put above it.
_PREAMBLE = re.compile(rb"(?:From (?![ \t]*+:).*+\n)?(?:[ \t].*+\n)*+")
# An Exim recipe may write the score alone. SpamAssassin always goes on to list its tests.
_OUR_STATUS = re.compile(
    rb"^X-(?:Spam|Mailmargin)-Status: (?:Yes|No),\s++score=\S++\s++required=[\d.]++"
    rb"(?:\s++verdict=(\w++)|\r?$(?!\n[ \t]))",
    re.MULTILINE,
)
# How SpamAssassin, amavis, rspamd, bogofilter and DSPAM give a verdict, and which of their words mean spam.
_OTHER_STATUS = re.compile(
    rb"^X-(?:Spam(?:-Flag|-Status)?|Rspamd-Action|Bogosity|DSPAM-Result):\s*+(\w*+)", re.IGNORECASE | re.MULTILINE
)
_OTHER_WORDS_FOR_SPAM = frozenset({b"yes", b"true", b"spam", b"add", b"rewrite", b"reject"})
# Without "=", no text can pass for an encoded word or for one of the header's own fields.
_NOT_INERT = re.compile(r'[^ -~]|["\\=]')


def _fields_named(names: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"^X-(?:%s)[ \t]*+:.*+(?:\n[ \t].*+)*+\n?" % names, re.IGNORECASE | re.MULTILINE)


# Most mail has none. A pattern that begins with a fixed byte finds that out several times faster than those below.
_MAY_HOLD_A_VERDICT = re.compile(rb"\n(?i:X-Spam-|X-Mailmargin-)")
_OWN_FIELDS = _fields_named(rb"Mailmargin-[\w-]++")
_VERDICT_FIELDS = _fields_named(rb"Mailmargin-[\w-]++|Spam-(?:Status|Flag)")
_VERDICT_AND_LEVEL_FIELDS = _fields_named(rb"Mailmargin-[\w-]++|Spam-(?:Status|Flag|Level)")


def spam_score(verdict: "Verdict") -> float:
    """The verdict on SpamAssassin's scale, to one decimal. It reaches `REQUIRED_SCORE` exactly when it is spam."""
    low, high = _SCORE_BANDS[verdict.label]
    return round(low + (high - low) * verdict.probability, 1) + 0.0  # Adding zero turns -0.0 into 0.0.


def mark(raw: bytes, verdict: "Verdict", *, why: str = "", level: bool = False, own_headers: bool = False) -> bytes:
    """`raw` with our verdict headers in place of any that it came with.

    `why` names the causes of the verdict, and `level` adds SpamAssassin's row of stars.
    """
    score = spam_score(verdict)
    fields = ["Flag: YES"] if verdict.label == "spam" else []
    if level:
        fields.append(f"Level: {'*' * int(score)}")
    fields.append(_status(score, verdict_details(verdict, why)))
    return _splice(raw, fields, _VERDICT_AND_LEVEL_FIELDS if level else _VERDICT_FIELDS, own_headers)


def mark_unscored(raw: bytes, reason: str, *, own_headers: bool = False) -> bytes:
    """`raw` with a header that lets it through and says why it has no score."""
    return _splice(raw, [_status(0.0, unscored_details(reason))], _VERDICT_FIELDS, own_headers)


def verdict_details(verdict: "Verdict", why: str) -> str:
    """What follows the score in the status header."""
    figures = f"verdict={verdict.label} margin={verdict.margin:.3f} probability={verdict.probability:.4f}"
    return figures + _quoted("reason", verdict.reason) + _quoted("why", why)


def unscored_details(reason: str) -> str:
    return "verdict=unscored" + _quoted("reason", reason)


def delivered_verdict(raw: bytes) -> str | None:
    """What we called this message when it was delivered: ham, unsure, spam or unscored. None if we did not mark it."""
    status = _OUR_STATUS.search(raw, 0, header_end(raw))
    if status is None:
        return None
    if status[1]:
        return status[1].decode()
    return "spam" if b": Yes," in status[0] else "ham"


def other_filters_verdict(head: bytes) -> "Label | None":
    """What another filter wrote in this header block. None if it wrote nothing, as rspamd does on ham."""
    words = {word.lower() for word in _OTHER_STATUS.findall(head)}
    if not words:
        return None
    return "ham" if words.isdisjoint(_OTHER_WORDS_FOR_SPAM) else "spam"


def was_let_through(raw: bytes) -> bool:
    """Whether we marked this message, and no filter called it spam. If it lies in Junk, a person put it there."""
    return delivered_verdict(raw) in ("ham", "unsure") and other_filters_verdict(raw[: header_end(raw)]) != "spam"


def is_marked_as_spam(raw: bytes) -> bool:
    return delivered_verdict(raw) == "spam"


def _quoted(name: str, text: str) -> str:
    """A reason may hold a sender's address, so it is made short ASCII that can do nothing in a header or a log."""
    inert = _NOT_INERT.sub("?", text[:_TEXT_LENGTH])
    return f' {name}="{inert}"' if inert else ""


def _status(score: float, details: str) -> str:
    answer = "Yes" if score >= REQUIRED_SCORE else "No"
    return f"Status: {answer}, score={score:.1f} required={REQUIRED_SCORE:.1f} {details}"


def _splice(raw: bytes, fields: list[str], replaced: re.Pattern[bytes], own_headers: bool) -> bytes:
    prefix = "X-Spam-"
    if own_headers:
        prefix = "X-Mailmargin-"
        replaced = _OWN_FIELDS
    body = header_end(raw)
    preamble = _PREAMBLE.match(raw, 0, body)
    top = preamble.end() if preamble else 0
    newline = "\r\n" if raw.endswith(b"\r\n", 0, raw.find(b"\n", top) + 1) else "\n"
    added = "".join(prefix + field + newline for field in fields).encode("ascii")
    head = raw[top:body]
    if _MAY_HOLD_A_VERDICT.search(b"\n" + head):
        head = replaced.sub(b"", head)
    return b"".join([raw[:top], added, head, memoryview(raw)[body:]])
