"""Prometheus metrics. No label takes its value from a request, and every series starts at zero."""

import os
from collections.abc import Iterable
from itertools import product

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector

from foldline.compact import Cause
from foldline.dialects import DIALECTS
from foldline.engine.report import Report
from foldline.savings import Bills
from foldline.server.glossary import EVENTS
from foldline.server.money import Cashier

# Where it is set, the library keeps each worker's values in a file in that folder.
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
# Their reports take a few megabytes.
MOST_UNPRICED = 5000

STATUSES = ("agent_left", "1xx", "2xx", "3xx", "4xx", "5xx")
REASONS = (
    "other_route",
    "token_count",
    "switched_off",
    "held_by_endpoint",
    "not_understood",
    "internal_error",
)
TOKENS = {
    "in": "Prompt tokens in the agents' requests.",
    "sent": "Prompt tokens sent on for them.",
    "billed": "Prompt tokens that the endpoint reported, in all rounds.",
    "cached": "Of those, the tokens that came from its cache.",
    "cache_written": "Of those, the tokens that it charged for writing to its cache.",
    "output": "Output tokens that the endpoint reported, in all rounds.",
}
SHARES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
RATIOS = (1, 1.05, 1.1, 1.2, 1.3, 1.5, 2, 2.5, 3)
SECONDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)


class Metrics:
    def __init__(self, *, shadow: bool = False) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = self._scraped = CollectorRegistry()
        if shared := SHARED_FOLDER in os.environ:
            self._scraped = CollectorRegistry()
            MultiProcessCollector(self._scraped)  # type: ignore[no-untyped-call]
        # A scrape reaches one worker, so the others cannot wait for one.
        self._cashier = Cashier(self._book, 1 if shared else MOST_UNPRICED)

        requests = self._counter("requests", "Requests of any kind.", "dialect", "status")
        self._requests = _series(requests, [dialect.name for dialect in DIALECTS], STATUSES)
        self._passed = self._counter("passed_through", "Requests sent on as they came.", "reason")
        _series(self._passed, REASONS)
        self._turns = self._counter("turns", "Model calls that foldline read and looked after.")
        self._checkpoints = self._counter("checkpoints", "Checkpoints taken.", "cause")
        _series(self._checkpoints, Cause)
        self._events = {name: self._counter(name, meaning) for name, meaning in EVENTS.items()}
        self._tokens = [self._counter(f"tokens_{kind}", text) for kind, text in TOKENS.items()]

        mode = "shadow" if shadow else "live"
        cost = self._counter("cost_dollars", "The bill, at list prices.", "mode", "bill")
        self._with, self._without = cost.labels(mode, "with"), cost.labels(mode, "without")
        self._saved = Gauge(
            "foldline_saved_dollars",
            "The bill without foldline less the bill with it, since the start. It can be negative.",
            ["mode"],
            registry=self._registry,
            multiprocess_mode="sum",
        ).labels(mode)
        self._unpriced = self._counter("unpriced_turns", "Turns on a model with no listed price.")

        self._window_use = self._histogram("window_use", "Share of the window sent.", SHARES)
        self._ratio = self._histogram("calibration", "Endpoint tokens per local token.", RATIOS)
        self._added = self._histogram("added_seconds", "Delay before a turn is sent on.", SECONDS)

        self.store_failures = self._counter("store_failures", "Store calls failed or skipped.")
        self._store_up = Gauge(
            "foldline_store_up",
            "1 if the store answered during this scrape.",
            registry=self._registry,
            multiprocess_mode="mostrecent",
        )

    def observe(self, report: Report) -> None:
        self._requests[report.dialect, STATUSES[min(report.status // 100, 5)]].inc()
        for name, count in report.events.items():
            self._event(name).inc(count)
        if report.passed:
            self._passed.labels(report.passed).inc()
        elif report.tokens_in:
            self._observe_turn(report)

    def exposition(self, *, store_is_up: bool) -> bytes:
        """It may load the prices or read files: call it off the event loop."""
        self._cashier.settle()
        self._store_up.set(store_is_up)
        return generate_latest(self._scraped)

    def _observe_turn(self, report: Report) -> None:
        self._turns.inc()
        reported = map(sum, zip(*report.usage, strict=True))
        amounts = (report.tokens_in, report.tokens_sent, *reported)
        for counter, amount in zip(self._tokens, amounts, strict=False):
            if amount > 0:
                counter.inc(amount)
        for cause in report.checkpoints:
            self._checkpoints.labels(cause).inc()
        if "overflows" in report.events and report.answered:
            self._events["overflows_recovered"].inc(report.events["overflows"])
        if report.window:
            self._window_use.observe(report.tokens_sent / report.window)
        self._ratio.observe(report.ratio)
        self._added.observe(report.added_seconds)
        if report.usage:
            self._cashier.take(report)

    def _book(self, bills: Bills | None) -> None:
        if bills is None:
            self._unpriced.inc()
        elif min(bills) >= 0:  # an endpoint can report any number, and a counter cannot fall
            self._with.inc(bills.with_foldline)
            self._without.inc(bills.without_foldline)
            self._saved.inc(bills.saved)

    def _event(self, name: str) -> Counter:
        if name not in self._events:
            self._events[name] = self._counter(name, name.replace("_", " "))
        return self._events[name]

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"foldline_{name}", meaning, labels, registry=self._registry)

    def _histogram(self, name: str, meaning: str, buckets: tuple[float, ...]) -> Histogram:
        return Histogram(f"foldline_{name}", meaning, buckets=buckets, registry=self._registry)


def _series(counter: Counter, *values: Iterable[str]) -> dict[tuple[str, ...], Counter]:
    """Make every series now: Prometheus cannot see the first step of one that appears later."""
    return {labels: counter.labels(*labels) for labels in product(*values)}
