"""The routes of the JSON API. `openapi.py` describes them."""

import base64
import json
import re
from collections.abc import Awaitable, Callable, Collection
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from mailmargin.spam.filter import Filter
from mailmargin.spam.results import StoreError, Verdict
from mailmargin.spam.serve import metrics
from mailmargin.spam.serve.api.openapi import document
from mailmargin.spam.serve.logs import log
from mailmargin.spam.serve.service import LABELS, Service
from mailmargin.spam.serve.web import secret_matches
from mailmargin.spam.verdicts.as_json import json_safe, verdict_json
from mailmargin.spam.verdicts.marking import spam_score
from mailmargin.spam.verdicts.reasons import in_plain_words
from mailmargin.support.errors import InputError

Endpoint = Callable[[Request], Awaitable[Response]]

_BODY_FIELDS = ("message", "message_base64")
_JSON_START = re.compile(rb'\s{0,100}\{\s{0,100}"')


def build_api(service: Service, token: str, max_bytes: int) -> Starlette:
    api = _Api(service, max_bytes)

    def guarded(path: str, method: str, endpoint: Endpoint) -> Route:
        async def with_token(request: Request) -> Response:
            scheme, _, offered = request.headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secret_matches(offered.strip(), token):
                raise HTTPException(401, "Send the header Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"})
            return await endpoint(request)

        return Route(path, with_token, methods=[method])

    return Starlette(
        routes=[
            guarded("/classify", "POST", api.classify),
            guarded("/deliver", "POST", api.deliver),
            guarded("/learn", "POST", api.learn),
            guarded("/forget", "POST", api.forget),
            guarded("/explain", "POST", api.explain),
            guarded("/status", "GET", api.status),
            guarded("/metrics", "GET", api.metrics),
            Route("/health", api.health),
            Route("/openapi.json", api.openapi),
        ],
        exception_handlers=dict.fromkeys(
            (HTTPException, InputError, StoreError, ClientDisconnect, Exception), api.failure
        ),
    )


class _Api:
    def __init__(self, service: Service, max_bytes: int) -> None:
        self._service = service
        self._max_bytes = max_bytes

    async def classify(self, request: Request) -> Response:
        return await self._score(request, deliver=False)

    async def deliver(self, request: Request) -> Response:
        return await self._score(request, deliver=True)

    async def learn(self, request: Request) -> Response:
        raw, fields = await self._read(request, ("user", "label"))
        label = LABELS.get(fields.get("label", "").lower())
        if label is None:
            raise InputError("Say what the message is, with label=spam or label=ham.")
        return JSONResponse({"changed": await self._service.teach(fields.get("user"), raw, label)})

    async def forget(self, request: Request) -> Response:
        raw, fields = await self._read(request, ("user",))
        return JSONResponse({"changed": await self._service.teach(fields.get("user"), raw, None)})

    async def explain(self, request: Request) -> Response:
        raw, fields = await self._read(request, ("user",))
        return JSONResponse(await self._service.ask(fields.get("user"), lambda model: _explained(model, raw)))

    async def status(self, request: Request) -> Response:
        user = _fields(request.query_params.multi_items(), ("user",)).get("user")
        return JSONResponse(json_safe(await self._service.ask(user, lambda spam_filter: spam_filter.status())))

    async def metrics(self, request: Request) -> Response:
        return Response(self._service.metrics.text(), media_type=metrics.CONTENT_TYPE)

    async def health(self, request: Request) -> Response:
        # A daemon that has lost its store still delivers mail, so a load balancer must keep it.
        trouble = await self._service.health.trouble()
        return JSONResponse({"status": "degraded", "reason": trouble} if trouble else {"status": "ok"})

    async def openapi(self, request: Request) -> Response:
        return JSONResponse(document())

    async def failure(self, request: Request, error: Exception) -> Response:
        self._service.metrics.count(metrics.REFUSALS, "http")
        match error:
            case HTTPException():
                status, reason = error.status_code, error.detail
            case StoreError():
                status, reason = 503, str(error)
            case InputError() | ClientDisconnect():
                status, reason = 400, str(error)
            case _:  # Starlette raises it again, and Uvicorn logs it.
                status, reason = 500, "The filter failed. Its log says where."
        log.warning("Refused an HTTP request with status %d.", status)
        return JSONResponse({"error": reason}, status, getattr(error, "headers", None))

    async def _score(self, request: Request, *, deliver: bool) -> Response:
        raw, fields = await self._read(request, ("user",))
        judged = await self._service.score(fields.get("user"), raw, deliver=deliver)
        return JSONResponse(_scored_json(judged.verdict) | {"why": judged.why()})

    async def _read(self, request: Request, names: Collection[str]) -> tuple[bytes, dict[str, str]]:
        """The message, and the named fields from the query or a JSON body."""
        given: list[tuple[str, Any]] = list(request.query_params.multi_items())
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind == "multipart/form-data" or request.headers.get("content-encoding", "identity").lower() != "identity":
            raise HTTPException(415, "Send the message itself, or JSON, as the body: not a form, and not compressed.")
        raw = await self._body(request)
        # curl calls every body a form unless told otherwise, and no mail begins like this.
        if kind == "application/json" or _JSON_START.match(raw):
            raw, in_body = _unwrap(raw)
            given += in_body.items()
        if not raw.strip():
            raise InputError("The message is empty. Send it, headers and all, as the request's body.")
        return raw, _fields(given, names)

    async def _body(self, request: Request) -> bytes:
        """Starlette's own limit would answer in plain text, and before the token is checked."""
        self._check_size(int(request.headers.get("content-length", 0)))
        pieces = []
        size = 0
        async for piece in request.stream():
            pieces.append(piece)
            size += len(piece)
            self._check_size(size)
        return b"".join(pieces)

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise HTTPException(413, f"The body is over {self._max_bytes} bytes. --max-size raises the limit.")


def _unwrap(body: bytes) -> tuple[bytes, dict[str, Any]]:
    """The message in a JSON body, and the body's other fields."""
    try:
        fields = json.loads(body)
        (name,) = (name for name in _BODY_FIELDS if name in fields.keys())  # noqa: SIM118  Only an object has keys.
        text = fields.pop(name)
        if name == "message":
            return text.encode(), fields
        return base64.b64decode("".join(text.split()), validate=True), fields
    except (ValueError, AttributeError, RecursionError):
        raise InputError("A JSON body must be an object with either message (text) or message_base64.") from None


def _fields(given: list[tuple[str, Any]], names: Collection[str]) -> dict[str, str]:
    """Strict, because a misspelt or blank user would send someone's lesson to everyone's model."""
    fields: dict[str, str] = {}
    for name, value in given:
        if name not in names:
            raise InputError(f"Unknown parameter {name[:40]!a}. This call takes only {' and '.join(names)}.")
        if value is None:
            continue
        if not isinstance(value, str) or not value.strip() or fields.setdefault(name, value) != value:
            raise InputError(f"Give {name} once, as text that is not empty.")
    return fields


def _explained(spam_filter: Filter, raw: bytes) -> dict[str, Any]:
    explanation = spam_filter.explain(raw)
    sentence = in_plain_words(spam_filter.judge(), explanation).sentence
    details = {"sentence": sentence, "resembles": json_safe(spam_filter.meaning.resembles(raw))}
    return json_safe(explanation) | _scored_json(explanation.verdict) | details


def _scored_json(verdict: Verdict) -> dict[str, Any]:
    return verdict_json(verdict) | {"score": spam_score(verdict)}
