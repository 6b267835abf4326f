"""The page's routes: its files, and the JSON that they ask for."""

import json
import secrets
import socket
from collections.abc import Callable
from importlib import resources
from typing import Any, NamedTuple

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from mailmargin.spam.inbox.api import MOST_ROWS_AT_ONCE, Api, Fields
from mailmargin.spam.inbox.guard import Guard
from mailmargin.spam.inbox.review import Review
from mailmargin.spam.serve.sockets import describe
from mailmargin.spam.verdicts.as_json import json_safe
from mailmargin.support.errors import InputError, MailmarginError

MAX_BODY_BYTES = 64 * 1024  # Several times the longest list of rows.
_SECRET_BYTES = 24

_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


class Page(NamedTuple):
    app: ASGIApp
    address: str
    one_time_address: str


def build_page(review: Review, listener: socket.socket, place_options: str = "") -> Page:
    """The page for a loopback `listener`, behind a new secret. `place_options` name its filter in a command."""
    api = Api(review, place_options)
    routes = [
        *(_route("GET", path, answer) for path, answer in api.questions().items()),
        *(_route("POST", path, answer) for path, answer in api.commands().items()),
        *_file_routes(),
    ]
    secret = secrets.token_urlsafe(_SECRET_BYTES)
    ticket = secrets.token_urlsafe(_SECRET_BYTES)
    handlers: dict[Any, Any] = dict.fromkeys((MailmarginError, HTTPException, ClientDisconnect), _failure)
    app = Starlette(routes=[Mount(f"/{secret}", routes=routes)], exception_handlers=handlers)
    origin = f"http://{describe(listener)}"
    return Page(Guard(app, listener.getsockname()[1], secret, ticket), f"{origin}/{secret}/", f"{origin}/{ticket}/")


def _route(method: str, path: str, answer: Callable[[Fields], object]) -> Route:
    def respond(fields: Fields) -> Response:
        return JSONResponse(json_safe(answer(fields)))

    async def endpoint(request: Request) -> Response:
        fields = await _body(request) if method == "POST" else {**request.query_params, **request.path_params}
        return await run_in_threadpool(respond, fields)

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
