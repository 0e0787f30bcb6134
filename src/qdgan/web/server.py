"""What both pages share: the application's frame, its errors, and listening."""

import secrets
import socket
from collections.abc import Callable, Sequence
from importlib.metadata import version
from ipaddress import ip_address
from pathlib import Path
from typing import Self

import psutil
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ConfigDict

from qdgan.errors import InputError
from qdgan.progress import say
from qdgan.web.guard import Guard, refusal

STATIC = Path(__file__).parent / "static"


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Refusal(BaseModel):
    detail: str


def application(title: str, page: str, most_bytes: int) -> FastAPI:
    app = FastAPI(
        title=title,
        version=version("qdgan"),
        docs_url=None,  # these two load scripts from other hosts
        redoc_url=None,
        max_body_size=most_bytes,
        responses={"4XX": {"model": Refusal, "description": "The cause and the remedy."}},
    )
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/", include_in_schema=False)
    def front_page() -> Response:
        return FileResponse(STATIC / page)

    @app.exception_handler(InputError)
    def bad_input(_: Request, error: InputError) -> Response:
        return refusal(str(error), 422)

    @app.exception_handler(RequestValidationError)
    def bad_body(_: Request, error: RequestValidationError) -> Response:
        fault = error.errors()[0]
        if fault["type"] == "json_invalid" or len(fault["loc"]) == 1:
            return refusal("Send a JSON object, with the header Content-Type: application/json.", 422)
        return refusal(f"{'.'.join(map(str, fault['loc'][1:])):.100}: {fault['msg']}.", 422)

    @app.exception_handler(OSError)
    def disk_fault(_: Request, error: OSError) -> Response:
        say(f"Error: {error}")  # paths are not for the browser
        return refusal("The server cannot read or write its files. Its own messages say why.", 503)

    return app


class Listener:
    """Takes the port at once, so that a busy one is refused before any long work."""

    def __init__(self, host: str, port: int, allow_hosts: Sequence[str]) -> None:
        if isinstance(allow_hosts, str) or any(set(name) & set(":/ ") or not name for name in allow_hosts):
            raise InputError("Give each allowed host as a name alone, such as lab.example.org.")
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self.socket = socket.create_server((host, port), family=family)
        except (OSError, OverflowError) as error:
            cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
            raise InputError(
                f"qdgan cannot listen on {host}, port {port}: {cause}. Choose another --port or --host."
            ) from None
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms
        address = ip_address(self.socket.getsockname()[0])
        self.is_wide = not address.is_loopback or bool(allow_hosts)
        self.shown = socket.gethostname() if address.is_unspecified else host
        self.everywhere = address.is_unspecified
        self.names = {name.lower() for name in ("localhost", self.shown, *allow_hosts)}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def _link(self, host: str, token: str | None) -> str:
        host, query = f"[{host}]" if ":" in host else host, f"?token={token}" if token else ""
        return f"http://{host}:{self.socket.getsockname()[1]}/{query}"

    def serve(self, app: FastAPI, new_token: Callable[[], str] = secrets.token_urlsafe) -> None:
        """Until Ctrl-C."""
        token = new_token() if self.is_wide else None
        if token is not None:
            say("Other machines can reach this server. Anyone with this link can use it, unencrypted.")
        say("Open this address in a browser. Ctrl-C stops the server.")
        print(self._link(self.shown, token), flush=True)
        if self.everywhere:
            own = (entry for entries in psutil.net_if_addrs().values() for entry in entries)
            for address in (entry.address for entry in own if entry.family == self.socket.family):
                if not ip_address(address).is_loopback:
                    say(f"Where that name is unknown, as on a phone: {self._link(address, token)}")
        config = uvicorn.Config(
            Guard(app, self.names, token),
            log_config=None,  # its own would close the log handlers of a program that calls this
            log_level="warning",
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=5,
        )
        uvicorn.Server(config).run([self.socket])
