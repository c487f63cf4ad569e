"""Several processes on one port, under uvicorn's supervisor, which replaces one that dies."""

import multiprocessing
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from foldline.server.app import create_app
from foldline.server.interpreter import starting_up
from foldline.server.metrics import SHARED_FOLDER
from foldline.server.serving import UVICORN, log_to_stderr
from foldline.settings import Settings

# Many workers that start at once on few cores are slow, not hung.
SILENCE_SECONDS = 60


class Supervisor(Multiprocess):
    def __init__(
        self, config: uvicorn.Config, listener: socket.socket, on_ready: Callable[[], None]
    ) -> None:
        super().__init__(config, [listener])
        self._on_ready = on_ready
        self.told_to_stop = False
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)

    def init_processes(self) -> None:
        super().init_processes()
        if all(p.wait_until_ready(SILENCE_SECONDS, self.should_exit) for p in self.processes):
            self._on_ready()
        else:
            self.should_exit.set()

    def terminate_all(self) -> None:
        """While this copy of the socket is open, the port queues callers that no one will serve."""
        self.sockets[0].close()
        super().terminate_all()

    def _stop(self, *_: object) -> None:
        self.told_to_stop = True
        self.should_exit.set()


def run_workers(settings: Settings, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    config = uvicorn.Config(
        partial(_worker_app, settings),
        factory=True,
        workers=settings.workers,
        timeout_worker_healthcheck=SILENCE_SECONDS,
        timeout_graceful_shutdown=settings.drain_seconds,
        **UVICORN,
    )
    with TemporaryDirectory(prefix="foldline-metrics-") as folder:
        os.environ[SHARED_FOLDER] = folder
        supervisor = Supervisor(config, listener, on_ready)
        supervisor.run()
    if not supervisor.told_to_stop:
        sys.exit("foldline: a worker failed to start")


def _worker_app(settings: Settings) -> ASGIApp:
    log_to_stderr()
    threading.Thread(target=_leave_with_the_parent, daemon=True).start()
    with starting_up():
        return create_app(settings)


def _leave_with_the_parent() -> None:
    """The workers of a supervisor that was killed would hold the port for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)
