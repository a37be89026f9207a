"""The page, served from the installed Python to a browser on the same machine."""

import asyncio
import secrets
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from arenalab.common.errors import UsageError
from arenalab.graph.model import Model
from arenalab.home.page import page_files
from arenalab.home.session import PageSession

LOOPBACK = "127.0.0.1"


class Served(NamedTuple):
    token: str
    files: dict[str, str]
    example: Callable[..., Any]
    model: Model | None


class LocalOnly(RequestHandler):
    """The token is in the path, since a cookie would also go to every other port of this machine."""

    def initialize(self, served: Served) -> None:
        self.served = served

    def prepare(self) -> None:
        is_local = self.request.host_name in (LOOPBACK, "localhost")  # not another's name that was pointed here
        own = f"http://{self.request.host}"
        has_token = secrets.compare_digest(self.path_args[0].encode(), self.served.token.encode())
        if not (is_local and has_token and self.request.headers.get("Origin", own) == own):
            raise HTTPError(403)

    def write_error(self, status_code: int, **_: Any) -> None:
        self.finish("Open the address that <code>arenalab open</code> printed. It is new each time.")


class PageFiles(LocalOnly):
    def get(self, token: str, name: str) -> None:
        self.set_header("Content-Type", f"text/{'javascript' if name else 'html'}; charset=utf-8")
        self.set_header("Cache-Control", "no-store")  # the page may hold the user's model
        self.set_header("X-Frame-Options", "DENY")
        self.write(self.served.files[name or "index.html"])


class PageSocket(LocalOnly, WebSocketHandler):
    session: PageSession | None = None

    def open(self, *_: str, **__: str) -> None:
        self.session = PageSession(self.served.example, self._send, self.served.model)

    def on_message(self, message: str | bytes) -> None:
        assert self.session
        self.session.receive(message)

    def on_close(self) -> None:
        if self.session:
            self.session.close()

    def _send(self, message: str) -> None:
        with suppress(WebSocketClosedError):  # the tab was closed meanwhile
            self.write_message(message)


def open_page(example: Callable[..., Any], model: Model | None, port: int = 0, in_browser: bool = True) -> None:
    """Serve until Ctrl+C. With port 0, the system chooses a free one."""
    served = Served(secrets.token_urlsafe(24), page_files(example, model, socket="python"), example, model)
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(served, port, in_browser))


async def _serve(served: Served, port: int, in_browser: bool) -> None:
    given = {"served": served}
    routes = [(r"/([^/]*)/python", PageSocket, given), (r"/([^/]*)/(home\.js|)", PageFiles, given)]
    try:
        sockets = bind_sockets(port, LOOPBACK)
    except (OSError, OverflowError) as error:
        raise UsageError(f"Cannot serve on port {port}: {error}. Choose another, or leave it out.") from None
    HTTPServer(Application(routes, log_function=lambda _: None)).add_sockets(sockets)
    address = f"http://{LOOPBACK}:{sockets[0].getsockname()[1]}/{served.token}/"
    print(f"arenalab is at {address}\nPress Ctrl+C to stop it.", flush=True)
    if in_browser:
        await asyncio.to_thread(webbrowser.open, address)  # some browsers return only when they are closed
    await asyncio.Event().wait()
