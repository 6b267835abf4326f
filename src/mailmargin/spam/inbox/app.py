"""The page's routes: its files, and the JSON that they ask for."""

import json
import secrets
import socket
from collections.abc import Callable, Mapping
from importlib import resources
from typing import Any, NamedTuple

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from mailmargin.spam.inbox.changes import Changes
from mailmargin.spam.inbox.guard import Guard
from mailmargin.spam.inbox.lists import VIEWS, band_counts, list_page, typical_rows
from mailmargin.spam.inbox.message_view import open_message
from mailmargin.spam.inbox.record import describe_meter, describe_record
from mailmargin.spam.inbox.review import Review
from mailmargin.spam.inbox.scoreboard import Band
from mailmargin.spam.serve.sockets import describe
from mailmargin.spam.verdicts.as_json import json_safe
from mailmargin.support.errors import InputError, MailmarginError

MOST_ROWS_AT_ONCE = 1000
QUERY_CHARACTERS = 200
MAX_BODY_BYTES = 64 * 1024

_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}

Fields = Mapping[str, Any]


class Page(NamedTuple):
    app: ASGIApp
    address: str
    one_time_address: str


def build_page(review: Review, listener: socket.socket) -> Page:
    """The page for a loopback `listener`, behind a new secret."""
    api, secret, ticket = _Api(review), secrets.token_urlsafe(24), secrets.token_urlsafe(24)
    asks = {"summary": api.summary, "list": api.listing, "record": api.record, "messages/{row}": api.message}
    changes = {"mark": api.mark, "accept": api.accept, "move": api.move, "threshold": api.threshold, "undo": api.undo}
    routes = [
        *(_route(review, "GET", path, answer) for path, answer in asks.items()),
        *(_route(review, "POST", path, answer) for path, answer in changes.items()),
        *_file_routes(),
    ]
    handlers: dict[Any, Any] = dict.fromkeys((MailmarginError, HTTPException, ClientDisconnect), _failure)
    app = Starlette(routes=[Mount(f"/{secret}", routes=routes)], exception_handlers=handlers)
    origin = f"http://{describe(listener)}"
    return Page(Guard(app, listener.getsockname()[1], secret, ticket), f"{origin}/{secret}/", f"{origin}/{ticket}/")


class _Api:
    def __init__(self, review: Review) -> None:
        self._review, self._changes = review, Changes(review)

    def summary(self, fields: Fields) -> Fields:
        review, scores = self._review, self._review.scores
        return {
            "version": review.version,
            "loading": review.loading,
            "loaded": len(review.catalog),
            "found": review.mail.found,
            "stale": scores.stale,
            "problem": review.problem,
            "counts": band_counts(scores.bands()),
            "thresholds": scores.thresholds._asdict(),
            "meter": describe_meter(review.status),
            "change": self._changes.outcome(),
            "can_undo": self._changes.can_undo,
            "can_move": review.mail.can_move,
        }

    def listing(self, fields: Fields) -> Fields:
        page = list_page(
            self._review,
            _one_of(fields.get("view"), list(VIEWS)),
            fields.get("query", "")[:QUERY_CHARACTERS],
            _number(fields.get("page", 0)),
            around=self._row(fields["around"]) if "around" in fields else None,
            band=Band[_one_of(fields["label"], list(Band.__members__))] if "label" in fields else None,
        )
        return page | {"summary": self.summary(fields)}

    def record(self, fields: Fields) -> Fields:
        return describe_record(self._review) | {"summary": self.summary(fields)}

    def message(self, fields: Fields) -> Fields:
        return open_message(self._review, self._row(fields["row"]))

    def mark(self, fields: Fields) -> Fields:
        rows, label = self._rows(fields), _one_of(fields.get("label", ""), ["spam", "ham", None])
        view = _one_of(fields.get("view", "arrival"), list(VIEWS))
        self._changes.mark(rows, label, typical_rows(self._review, view, rows))
        return {}

    def accept(self, fields: Fields) -> Fields:
        self._changes.accept_senders(self._rows(fields))
        return {}

    def move(self, fields: Fields) -> Fields:
        self._changes.move(self._rows(fields))
        return {}

    def threshold(self, fields: Fields) -> Fields:
        margin = fields.get("spam", "")
        if margin is not None and not (type(margin) in (int, float) and abs(margin) <= 100):
            raise InputError("A threshold is a margin, such as 0.5, or null.")
        self._changes.set_threshold(margin)
        return {}

    def undo(self, fields: Fields) -> Fields:
        return {"rows": self._changes.undo()}

    def _row(self, given: Any) -> int:
        if (row := _number(given)) >= len(self._review.catalog):
            raise InputError("There is no such message. Load the page again.")
        return row

    def _rows(self, fields: Fields) -> list[int]:
        rows = fields.get("rows")
        if not isinstance(rows, list) or not 0 < len(rows) <= MOST_ROWS_AT_ONCE:
            raise InputError(f"Select from 1 to {MOST_ROWS_AT_ONCE:,} messages.")
        return list(dict.fromkeys(map(self._row, rows)))


def _route(review: Review, method: str, path: str, answer: Callable[[Fields], Fields]) -> Route:
    def in_turn(fields: Fields) -> Response:
        with review.turn():
            review.notice_other_teachers()
            return JSONResponse(json_safe(answer(fields)))

    async def endpoint(request: Request) -> Response:
        fields = await _body(request) if method == "POST" else {**request.query_params, **request.path_params}
        return await run_in_threadpool(in_turn, fields)

    return Route(f"/api/{path}", endpoint, methods=[method])


def _file_routes() -> list[Route]:
    """Served from memory: a thread for each file would wait behind the scoring."""

    def route(name: str, content: bytes, media_type: str) -> Route:
        async def endpoint(request: Request) -> Response:
            return Response(content, media_type=media_type)

        return Route("/" + name.removesuffix("index.html"), endpoint)

    return [
        route(file.name, file.read_bytes(), media_type)
        for file in (resources.files(__package__) / "static").iterdir()
        if (media_type := _MEDIA_TYPES.get(file.name.rpartition(".")[2]))
    ]


async def _body(request: Request) -> Fields:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"Select from 1 to {MOST_ROWS_AT_ONCE:,} messages.")
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise InputError("The body must be a JSON object.")
    return fields


async def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    return JSONResponse({"error": str(error)}, 400 if isinstance(error, InputError | ClientDisconnect) else 503)


def _number(given: Any) -> int:
    text = str(given)
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise InputError("Messages and pages are numbered from 0.")
    return int(text)


def _one_of(given: Any, choices: list[Any]) -> Any:
    if given not in choices:
        raise InputError(f"Choose from {json.dumps(choices)}.")
    return given
