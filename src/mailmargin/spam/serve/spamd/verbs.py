"""What each spamd verb does with the filter."""

import asyncio

from mailmargin.spam.reading.headers import header_end
from mailmargin.spam.results import StoreError
from mailmargin.spam.serve.service import INLINE_BYTES, LABELS, Service
from mailmargin.spam.serve.spamd.events import read_event
from mailmargin.spam.serve.spamd.protocol import PONG, Code, Refusal, Request, scan_reply, tell_reply
from mailmargin.spam.verdicts.judged import Judged
from mailmargin.spam.verdicts.marking import (
    MAX_SCORE,
    REQUIRED_SCORE,
    mark,
    mark_unscored,
    spam_score,
    unscored_details,
    verdict_details,
)

_UNSCORED = "the filter's store could not be read"


def answer_at_once(request: Request, service: Service) -> bytes | None:
    """The reply, or None if it would mean waiting. Most requests end here, without the cost of a task."""
    if request.verb == "PING":
        return PONG
    if request.verb == "SKIP":
        return b""
    if request.verb == "TELL" or request.compressed:
        return None
    try:
        judged = service.score_at_once(request.user, request.payload, deliver=True)
    except StoreError:
        return None
    return _scan(request, request.payload, judged, service) if judged else None


async def answer(request: Request, message: bytes, service: Service) -> bytes:
    if request.verb == "TELL":
        return await _tell(request, message, service)
    try:
        judged = await service.score(request.user, message, deliver=True)
    except StoreError:  # An error code would make Exim defer the mail.
        judged = None
    if len(message) > INLINE_BYTES:
        return await asyncio.to_thread(_scan, request, message, judged, service)
    return _scan(request, message, judged, service)


def _scan(request: Request, message: bytes, judged: Judged | None, service: Service) -> bytes:
    """The reply to a scanning verb. Without a verdict, the message passes with a score of zero."""
    score = spam_score(judged.verdict) if judged else 0.0
    is_spam = score >= REQUIRED_SCORE
    body: bytes | None
    match request.verb:
        case "CHECK":
            body = None
        case "SYMBOLS":
            body = _symbol(judged).encode()
        case "REPORT_IFSPAM" if not is_spam:
            body = b""
        case "REPORT" | "REPORT_IFSPAM":
            body = _report(judged, score).encode()
        case "HEADERS":
            body = _marked(message[: header_end(message)], judged, service.uses_own_headers(request.user))
        case _:
            body = _marked(message, judged, service.uses_own_headers(request.user))
    return scan_reply(request, is_spam, score, REQUIRED_SCORE, body)


def _marked(message: bytes, judged: Judged | None, own_headers: bool) -> bytes:
    if judged is None:
        return mark_unscored(message, _UNSCORED, own_headers=own_headers)
    return mark(message, judged.verdict, why=judged.why(), level=True, own_headers=own_headers)


def _symbol(judged: Judged | None) -> str:
    return f"MAILMARGIN_{judged.verdict.label.upper() if judged else 'UNSCORED'}"


def _report(judged: Judged | None, score: float) -> str:
    """It is plain ASCII, since Exim copies it into headers, logs and SMTP replies. Our recipe copies its last line."""
    if judged is None:
        about = _UNSCORED
        details = unscored_details(_UNSCORED)
    else:
        about = f"margin {judged.verdict.margin:.3f}, probability of spam {judged.verdict.probability:.4f}"
        details = verdict_details(judged.verdict, judged.why())
    return (
        f"Content analysis details: ({score:.1f} points, {REQUIRED_SCORE:.1f} required, {MAX_SCORE:.1f} at most)\n\n"
        " pts rule name              description\n"
        "---- ---------------------- --------------------------------------------------\n"
        f"{score:4.1f} {_symbol(judged):<22} {about}\n\n"
        f"{details}\n"
    )


async def _tell(request: Request, payload: bytes, service: Service) -> bytes:
    learn = request.names_local("set")
    forget = request.names_local("remove")
    names_a_target = "set" in request.headers or "remove" in request.headers
    if (learn and forget) or not names_a_target:
        raise Refusal(Code.EX_USAGE, "TELL needs either Set: local or Remove: local")
    label = LABELS.get(request.headers.get("message-class", "").lower()) if learn else None
    if learn and label is None:
        raise Refusal(Code.EX_USAGE, "Message-class must be spam or ham")
    if not (learn or forget):  # Only a remote service was named, and we report to none.
        return tell_reply(None)
    event = read_event(payload)
    if not event.message.strip():
        raise Refusal(Code.EX_DATAERR, "the message is empty")
    try:
        changed = await service.teach(request.user, event.message, label, only_if=event.teaches)
    except StoreError:
        raise Refusal(Code.EX_TEMPFAIL, "the lesson was not stored; send it again later") from None
    return tell_reply(("DidSet" if learn else "DidRemove") if changed else None)
