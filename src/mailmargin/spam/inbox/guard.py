"""Lets in only the page itself: the right host, no foreign origin, and the secret at the start of the path."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mailmargin.spam.serve.web import secret_matches

# Should mail ever reach the page as markup, it could still run nothing and load nothing.
SAFETY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

_OLD_ADDRESS = (
    "This address is incomplete, or from an earlier start: the page gets a new one each time. "
    "Open the whole address that `mailmargin spam inbox` printed last. Your marks are stored."
)


class Guard:
    """The `ticket` leads to the secret once. It is for the browser's command line, which other users can read."""

    def __init__(self, app: ASGIApp, port: int, secret: str, ticket: str) -> None:
        self._app = app
        self._secret = secret
        self._ticket: str | None = ticket
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFETY_HEADERS)
            await send(message)

        intercepted = self._intercept(scope) if scope["type"] == "http" else None
        await (intercepted or self._app)(scope, receive, send_safely)

    def _intercept(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if host not in self._hosts:
            return _refusal("This page answers only to 127.0.0.1 and localhost.")
        own_origin = f"http://{host}"
        # Browsers name the origin of every POST, but not of every GET.
        if headers.get("origin", own_origin if scope["method"] in ("GET", "HEAD") else None) != own_origin:
            return _refusal("This page takes no requests from other sites.")
        offered = scope["path"].removeprefix("/").partition("/")[0]
        if self._ticket and secret_matches(offered, self._ticket):
            self._ticket = None
            return RedirectResponse(f"/{self._secret}/", 303)
        if not secret_matches(offered, self._secret):
            return _refusal(_OLD_ADDRESS)
        return None


def _refusal(reason: str) -> Response:
    return PlainTextResponse(reason, 403)
