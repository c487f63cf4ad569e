"""The proxies under test, each a real process in front of one endpoint."""

import asyncio
import os
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import psutil

from bench.wire import Client, Endpoint
from tests.redis_server import free_port

WINDOW = 128_000


@dataclass
class Proxy:
    endpoint: Endpoint
    port: int
    client: Client
    process: psutil.Process | None = None
    folder: Path | None = None
    start_seconds: float = 0

    @property
    def cpu_seconds(self):
        return sum(self.process.cpu_times()[:2])

    @property
    def megabytes(self):
        return self.process.memory_info().rss / 2**20

    async def turn(self, run, **headers):
        """Its milliseconds. The proxy then gets a moment, as it does while an agent's tool runs."""
        self.endpoint.expect(run)
        took = await self.client.post(self.client.request(run, **headers))
        await asyncio.sleep(0.002)
        return took


@dataclass
class Stage:
    endpoint: Endpoint
    peer_program: str | None

    @asynccontextmanager
    async def direct(self):
        client = await Client.to(self.endpoint.port)
        yield Proxy(self.endpoint, self.endpoint.port, client)
        client.close()

    def foldline(self, **settings):
        settings = {"upstream": self.endpoint.url, "store": "store.db", "window": WINDOW} | settings
        named = {f"FOLDLINE_{name.upper()}": str(value) for name, value in settings.items()}
        return self._running(sys.executable, "-m", "foldline", "serve", **named)

    def relay(self):
        return self._running(
            sys.executable, Path(__file__).with_name("relay.py"), self.endpoint.url
        )

    def peer(self):
        origin = self.endpoint.url.removesuffix("/v1")
        upstreams = "--openai-upstream", origin, "--anthropic-upstream", origin
        return self._running(self.peer_program, "serve", *upstreams, "--threshold", WINDOW // 2)

    def contenders(self, *others):
        names = "foldline", *others, *["peer"] * bool(self.peer_program)
        return {name: getattr(self, name) for name in names}

    @asynccontextmanager
    async def _running(self, *command, **variables):
        with TemporaryDirectory() as folder, open(f"{folder}/log", "w") as log:
            port, began = free_port(), perf_counter()
            process = subprocess.Popen(
                map(str, (*command, "--port", port)),
                env={"PATH": os.environ["PATH"], "HOME": folder, **variables},
                cwd=folder,
                stdout=log,
                stderr=log,
            )
            try:
                client = await _connected(port, process, Path(log.name))
                watched, took = psutil.Process(process.pid), perf_counter() - began
                yield Proxy(self.endpoint, port, client, watched, Path(folder), took)
                client.close()
            finally:
                process.kill()
                process.wait()


async def _connected(port, process, log):
    while process.poll() is None:
        with suppress(ConnectionError):
            return await Client.to(port)
        await asyncio.sleep(0.01)
    sys.exit(f"{process.args[0]} did not start:\n{log.read_text()}")
