"""Writing a verdict into a message's header. Bytes are spliced, never re-serialised, so signatures still verify."""

import re
from typing import TYPE_CHECKING

from mailmargin.spam.reading.headers import header_end

if TYPE_CHECKING:
    from mailmargin.spam.results import Verdict

REQUIRED_SCORE = 5.0
# Under the lowest score at which common mail server rules reject or discard: amavisd's 6.31.
MAX_SCORE = 6.0

_SCORE_BANDS = {"ham": (-2.0, 1.9), "unsure": (2.0, REQUIRED_SCORE - 0.1), "spam": (REQUIRED_SCORE, MAX_SCORE)}
_REASON_LENGTH = 200

# An mbox envelope must stay first, and an indented line would become part of any header put above it.
_PREAMBLE = re.compile(rb"(?:From (?![ \t]*+:).*+\n)?(?:[ \t].*+\n)*+")
_FIELD = rb"^X-Spam-(?:%s)[ \t]*+:.*+(?:\n[ \t].*+)*+\n?"
_VERDICT_FIELDS = re.compile(_FIELD % b"Status|Flag", re.IGNORECASE | re.MULTILINE)
_VERDICT_AND_LEVEL_FIELDS = re.compile(_FIELD % b"Status|Flag|Level", re.IGNORECASE | re.MULTILINE)
_OUR_SPAM_STATUS = re.compile(rb"^X-Spam-Status: Yes,\s+score=\S+\s+required=\S+\s+verdict=spam\b", re.MULTILINE)
_UNQUOTABLE = re.compile(r'[^ -~]|["\\]')


def spam_score(verdict: "Verdict") -> float:
    """The verdict on SpamAssassin's scale, to one decimal. It reaches `REQUIRED_SCORE` exactly when it is spam."""
    low, high = _SCORE_BANDS[verdict.label]
    return round(low + (high - low) * verdict.probability, 1) + 0.0  # Adding zero turns -0.0 into 0.0.


def mark(raw: bytes, verdict: "Verdict", *, level: bool = False) -> bytes:
    """`raw` with our verdict headers in place of any that it came with. `level` adds SpamAssassin's row of stars."""
    score, is_spam = spam_score(verdict), verdict.label == "spam"
    details = f"verdict={verdict.label} margin={verdict.margin:.3f} probability={verdict.probability:.4f}"
    fields = ["X-Spam-Flag: YES"] if is_spam else []
    if level:
        fields.append(f"X-Spam-Level: {'*' * int(score)}")
    fields.append(_status(is_spam, score, details, verdict.reason))
    return _splice(raw, fields, _VERDICT_AND_LEVEL_FIELDS if level else _VERDICT_FIELDS)


def mark_unscored(raw: bytes, reason: str) -> bytes:
    """`raw` with a header that lets it through and says why it has no score."""
    return _splice(raw, [_status(False, 0.0, "verdict=unscored", reason)], _VERDICT_FIELDS)


def is_marked_as_spam(raw: bytes) -> bool:
    """Whether `mark` called this message spam when it was delivered."""
    return _OUR_SPAM_STATUS.search(raw, 0, header_end(raw)) is not None


def _status(is_spam: bool, score: float, details: str, reason: str) -> str:
    status = f"X-Spam-Status: {'Yes' if is_spam else 'No'}, score={score:.1f} required={REQUIRED_SCORE:.1f} {details}"
    return f'{status} reason="{_UNQUOTABLE.sub("?", reason[:_REASON_LENGTH])}"' if reason else status


def _splice(raw: bytes, fields: list[str], replaced: re.Pattern[bytes]) -> bytes:
    body = header_end(raw)
    preamble = _PREAMBLE.match(raw, 0, body)
    top = preamble.end() if preamble else 0
    newline = "\r\n" if raw.endswith(b"\r\n", 0, raw.find(b"\n", top) + 1) else "\n"
    added = "".join(field + newline for field in fields).encode("ascii")
    return b"".join([raw[:top], added, replaced.sub(b"", raw[top:body]), memoryview(raw)[body:]])
