"""Running the app on a socket: for good, or in a thread for as long as a command needs it."""

import asyncio
import logging
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from starlette.types import ASGIApp

from foldline.server.inspector.token import show_way_in
from foldline.server.routing import ANTHROPIC, OPENAI, Base
from foldline.settings import BadSetting, Settings

log = logging.getLogger("foldline")

LOOPBACK = ("127.0.0.1", "localhost", "::1", "0.0.0.0", "::")
BACKLOG = 4096
UVICORN: dict[str, Any] = {
    # The endpoint's own headers of these names pass through.
    "server_header": False,
    "date_header": False,
    "proxy_headers": False,
    "access_log": False,
    "log_config": None,
    "log_level": "error",
    # With no WebSocket support an attempt arrives as a plain request, which the gateway answers.
    "ws": "none",
    # Longer than any agent keeps an idle connection, so that none is closed under a request.
    "timeout_keep_alive": 620,
    "backlog": BACKLOG,
}


def listen(settings: Settings) -> socket.socket:
    """Take the port. It accepts nothing until the app is ready."""
    for name in ("upstream", "anthropic_upstream"):
        url = urlsplit(getattr(settings, name) or "")
        local = url.hostname == settings.host or {url.hostname, settings.host} <= set(LOOPBACK)
        if local and url.port == settings.port:
            raise BadSetting(f"setting {name}: that is foldline's own address, not an endpoint's")
    listener = socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        where = f"host {settings.host}, port {settings.port}"
        raise BadSetting(f"cannot listen on {where}: {error.strerror}") from None
    return listener


def origin_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    log.setLevel(logging.INFO)
    # No line shows where it came from, and finding that out is much of its cost.
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging._srcfile = None


def announce(settings: Settings, listener: socket.socket) -> None:
    """One line, with nothing of a URL that may be secret."""
    upstreams = Base.of(settings.upstream, OPENAI).name
    if settings.anthropic_upstream or not settings.upstream:
        upstreams += f" and {Base.of(settings.anthropic_upstream, ANTHROPIC).name}"
    store = settings.store.strip()
    if "://" in store:
        url = urlsplit(store)
        store = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
    facts = [f"upstream {upstreams}", f"store {store}"]
    facts += [f"{settings.workers} workers"] if settings.workers > 1 else []
    facts += ["shadow mode"] if settings.shadow else []
    log.info("ready: set OPENAI_BASE_URL=%s/v1 (%s)", origin_of(listener), ", ".join(facts))
    show_way_in(settings, origin_of(listener))


def run_alone(
    app: ASGIApp, settings: Settings, listener: socket.socket, on_ready: Callable[[], None]
) -> None:
    """Serve in this process until a signal comes, and then until the requests in flight end."""

    class Server(uvicorn.Server):
        async def main_loop(self) -> None:
            on_ready()
            await super().main_loop()
            if in_flight := len(self.server_state.tasks):
                seconds = settings.drain_seconds
                log.info("stopping: waiting up to %d s for requests (%d)", seconds, in_flight)

    config = uvicorn.Config(app, **UVICORN, timeout_graceful_shutdown=settings.drain_seconds)
    Server(config).run([listener])


@contextmanager
def in_background(app: ASGIApp) -> Iterator[str]:
    """Serve on a free loopback port, and give the origin."""
    stop: Future[None] = Future()

    class Server(uvicorn.Server):
        """With no request in flight it stops at once, where uvicorn's own pauses for 0.2 s."""

        async def main_loop(self) -> None:
            await asyncio.wrap_future(stop)

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            if self.server_state.tasks:
                await super().shutdown(sockets)
                return
            for listening in self.servers:
                listening.close()
            for connection in list(self.server_state.connections):
                connection.shutdown()
            await self.lifespan.shutdown()

    server = Server(uvicorn.Config(app, **UVICORN, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0), backlog=BACKLOG) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            while not server.started and thread.is_alive():
                thread.join(0.005)
            yield origin_of(listener)
        finally:
            stop.set_result(None)
            thread.join()
