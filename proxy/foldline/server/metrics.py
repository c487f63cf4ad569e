"""Prometheus metrics. Every label has a few fixed values."""

from prometheus_client import CollectorRegistry, Counter, generate_latest

from foldline.engine.report import Report


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._requests = self._counter("requests", "Requests answered.", "dialect", "status")
        self._passed = self._counter("passed_through", "Requests sent on as they came.", "reason")
        self._tokens = self._counter("tokens", "Prompt tokens from agents, and sent on.", "kind")
        self._checkpoints = self._counter("checkpoints", "Checkpoints taken.", "cause")
        self._events = self._counter("events", "What foldline did within turns.", "event")
        self.store_failures = self._counter("store_failures", "Store calls that failed.")

    def observe(self, report: Report) -> None:
        self._requests.labels(report.dialect, f"{report.status // 100}xx").inc()
        if report.passed:
            self._passed.labels(report.passed).inc()
            return
        self._tokens.labels("in").inc(report.tokens_in)
        self._tokens.labels("sent").inc(report.tokens_sent)
        for cause in report.checkpoints:
            self._checkpoints.labels(cause).inc()
        for event, count in report.events.items():
            self._events.labels(event).inc(count)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(name, meaning, labels, namespace="foldline", registry=self._registry)
