"""`endpoint` is a scripted model; `start(**settings)` puts a real foldline in front of it."""

import os
from contextlib import ExitStack
from dataclasses import dataclass, field
from time import perf_counter

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from foldline.server.app import create_app
from foldline.server.serving import in_background
from foldline.session import vault
from foldline.settings import Settings
from tests.endpoint import Endpoint
from tests.redis_server import RedisServer, wait_until


@dataclass
class Proxy:
    origin: str = ""
    reports: list = field(default_factory=list)
    open_since: list = field(default_factory=list)
    running: ExitStack = field(default_factory=ExitStack)

    @property
    def url(self):
        return f"{self.origin}/v1"

    def stop(self):
        self.running.close()

    def watching(self, app):
        async def watched(scope, receive, send):
            if scope["type"] != "http":
                return await app(scope, receive, send)
            self.open_since.append(now := perf_counter())
            try:
                return await app(scope, receive, send)
            finally:
                self.open_since.remove(now)

        return watched

    def note(self, report):
        """A turn that waits for the store after its response is overtaken by the next."""
        overtaken_by = sum(each.began > report.began > 0 for each in self.reports)
        self.reports.insert(len(self.reports) - overtaken_by, report)

    def report(self, number):
        """A report is made after its response has ended, and an earlier one may still be due."""
        wait_until(lambda: len(self.reports) > number)
        began = self.reports[number].began
        wait_until(lambda: all(since > began for since in self.open_since[:]))
        return self.reports[number]

    def metric(self, name, **labels):
        page = httpx.get(f"{self.origin}/metrics", trust_env=False, verify=False).text
        return sum(
            sample.value
            for family in text_string_to_metric_families(page)
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )


@pytest.fixture(autouse=True)
def apart_from_the_user(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("FOLDLINE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


@pytest.fixture
def endpoint():
    with Endpoint() as endpoint:
        yield endpoint


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    """Where a store of each kind is."""
    if request.param == "sqlite":
        yield str(tmp_path / "foldline.db")
    else:
        with RedisServer(tmp_path) as server:
            yield server.url


@pytest.fixture
def start(endpoint, tmp_path, monkeypatch):
    """Proxies of one test share a store. A `window` is the endpoint's too, unless it has one."""
    # On a busy machine, a store that shares the test's own process can be slow without being down.
    monkeypatch.setattr(vault, "PATIENCE_SECONDS", 2)
    with ExitStack() as stack:

        def start(**settings):
            if not endpoint.window and "upstream" not in settings:
                endpoint.window = settings.get("window")
            defaults = {"upstream": endpoint.url, "store": str(tmp_path / "foldline.db")}
            proxy = Proxy()
            stack.callback(proxy.stop)
            app = create_app(Settings(**defaults | settings), [proxy.note])
            proxy.origin = proxy.running.enter_context(in_background(proxy.watching(app)))
            return proxy

        yield start
