"""Who may talk to the server: its own pages and programs, under its own names, with any token it has."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
COOKIE_SECONDS = 90 * 24 * 3600


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    names: Collection[str]
    token: str | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        await (self._answer(Request(scope)) or self.app)(scope, receive, with_headers)

    def _answer(self, request: Request) -> Response | None:
        """In place of the application's."""
        headers, host = request.headers, request.headers.get("host", "").lower()
        front_page = request.method == "GET" and request.scope["path"] == "/"
        refuse = PlainTextResponse if front_page else refusal
        if not self._is_ours(host):
            return refuse("This server does not answer to that host name. --allow-host adds one.", 403)
        # Another site may link to the page, which shows that site nothing.
        followed_link = front_page and headers.get("sec-fetch-dest") == "document"
        foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not followed_link
        if foreign or headers.get("origin", f"://{host}").lower().partition("://")[2] != host:
            return refuse("This server does not answer requests from other sites' pages.", 403)
        if self.token is None:
            return None
        cookie = f"qdgan-{request.scope['server'][1]}"  # browsers share cookies between ports
        if front_page and self._is_token(request.query_params.get("token", "")):
            response = RedirectResponse("/", 303)  # which takes the token out of the address bar
            response.set_cookie(cookie, self.token, COOKIE_SECONDS, httponly=True, samesite="lax")
            return response
        given = request.cookies.get(cookie, ""), headers.get("authorization", "").removeprefix("Bearer ")
        if not any(map(self._is_token, given)):
            return refuse("This server needs its token. Open the whole link that it printed.", 401)
        return None

    def _is_ours(self, host: str) -> bool:
        """Another site can point its name at this machine. It cannot do so with an address."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self.names or ip_address(name).is_loopback or self.token is not None
        except ValueError:
            return False

    def _is_token(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), (self.token or "").encode())


def refusal(message: str, status: int) -> Response:
    return JSONResponse({"detail": message.encode(errors="replace").decode()}, status)
