"""What each spamd verb does with the filter."""

import asyncio

from mailmargin.spam.reading.headers import header_end
from mailmargin.spam.results import Label, StoreError, Verdict
from mailmargin.spam.serve.service import INLINE_BYTES, Service
from mailmargin.spam.serve.spamd.protocol import PONG, Code, Refusal, Request, scan_reply, tell_reply
from mailmargin.spam.verdicts.marking import MAX_SCORE, REQUIRED_SCORE, mark, mark_unscored, spam_score

_LABELS: dict[str, Label] = {"spam": "spam", "ham": "ham"}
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
        verdict = service.classify_at_once(request.user, request.payload)
    except StoreError:
        return None
    return _scan(request, request.payload, verdict) if verdict else None


async def answer(request: Request, message: bytes, service: Service) -> bytes:
    if request.verb == "TELL":
        return await _tell(request, message, service)
    try:
        verdict = await service.classify(request.user, message)
    except StoreError:  # An error code would make Exim defer the mail.
        verdict = None
    if len(message) > INLINE_BYTES:
        return await asyncio.to_thread(_scan, request, message, verdict)
    return _scan(request, message, verdict)


def _scan(request: Request, message: bytes, verdict: Verdict | None) -> bytes:
    """The reply to a scanning verb. Without a verdict, the message passes with a score of zero."""
    is_spam = verdict is not None and verdict.label == "spam"
    score = spam_score(verdict) if verdict else 0.0
    body: bytes | None
    match request.verb:
        case "CHECK":
            body = None
        case "SYMBOLS":
            body = _symbol(verdict).encode()
        case "REPORT_IFSPAM" if not is_spam:
            body = b""
        case "REPORT" | "REPORT_IFSPAM":
            body = _report(verdict, score).encode()
        case "HEADERS":
            body = _marked(message[: header_end(message)], verdict)
        case _:
            body = _marked(message, verdict)
    return scan_reply(request, is_spam, score, REQUIRED_SCORE, body)


def _marked(message: bytes, verdict: Verdict | None) -> bytes:
    return mark(message, verdict, level=True) if verdict else mark_unscored(message, _UNSCORED)


def _symbol(verdict: Verdict | None) -> str:
    return f"MAILMARGIN_{verdict.label.upper() if verdict else 'UNSCORED'}"


def _report(verdict: Verdict | None, score: float) -> str:
    """It quotes nothing from the message, since Exim copies it into headers, logs and SMTP replies."""
    about = f"margin {verdict.margin:.3f}, probability of spam {verdict.probability:.4f}" if verdict else _UNSCORED
    return (
        f"Content analysis details: ({score:.1f} points, {REQUIRED_SCORE:.1f} required, {MAX_SCORE:.1f} at most)\n\n"
        " pts rule name              description\n"
        "---- ---------------------- --------------------------------------------------\n"
        f"{score:4.1f} {_symbol(verdict):<22} {about}\n"
    )


async def _tell(request: Request, message: bytes, service: Service) -> bytes:
    learn, forget = request.names_local("set"), request.names_local("remove")
    label = _LABELS.get(request.headers.get("message-class", "").lower()) if learn else None
    if learn == forget and (learn or not {"set", "remove"} & request.headers.keys()):
        raise Refusal(Code.EX_USAGE, "TELL needs either Set: local or Remove: local")
    if learn and label is None:
        raise Refusal(Code.EX_USAGE, "Message-class must be spam or ham")
    if not (learn or forget):  # Only a remote service was named, and we report to none.
        return tell_reply(None)
    if not message.strip():
        raise Refusal(Code.EX_DATAERR, "the message is empty")
    try:
        changed = await service.teach(request.user, message, label)
    except StoreError:
        raise Refusal(Code.EX_TEMPFAIL, "the lesson was not stored; send it again later") from None
    return tell_reply(("DidSet" if learn else "DidRemove") if changed else None)
