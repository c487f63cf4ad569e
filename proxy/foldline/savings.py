"""What a turn cost, beside what it would have cost without foldline.

Only one of the two bills is ever seen. The other is worked out from it, and doubt counts against
foldline:

- Without foldline the agent's last request would still be cached, if this endpoint caches. So
  most of what is folded saves only the cached price, and a checkpoint pays for the cache it voids.
- Every round that was billed counts, hidden or retried. Without foldline there is one.
- Tokens beyond the model's window earn nothing, since no endpoint would have taken them.
"""

from typing import NamedTuple

from foldline.engine.report import Report
from foldline.history import Usage
from foldline.prices import Prices

# Caches work in blocks and stop at marks, so even a warm one misses the end of the last request.
WARM_SHARE = 0.5


class Bills(NamedTuple):
    """In US dollars."""

    with_foldline: float
    without_foldline: float

    @property
    def saved(self) -> float:
        return self.without_foldline - self.with_foldline


def bills_for(report: Report, prices: Prices, listed_window: int | None = None) -> Bills:
    """Both are zero for a turn on which the endpoint reported no usage."""
    paid = sum(cost_of(usage, prices) for usage in report.usage)
    if not paid or not report.tokens_in or not report.tokens_sent:
        return Bills(paid, paid)
    if report.checkpoints and not report.before.tokens_in:
        return Bills(paid, paid)  # met halfway through, so nothing is known of its cache
    if report.shadow:
        return Bills(cost_of(_if_folded(report), prices), paid)
    return Bills(paid, cost_of(_if_whole(report, listed_window), prices))


def cost_of(usage: Usage, prices: Prices) -> float:
    fresh = max(usage.prompt - usage.cached - usage.cache_written, 0)
    return (
        fresh * prices.input
        + usage.cached * prices.cached
        + usage.cache_written * prices.cache_write
        + usage.output * prices.output
    )


def _if_whole(report: Report, listed_window: int | None) -> Usage:
    first, before = report.usage[0], report.before
    scale = report.usage[-1].prompt / report.tokens_sent
    prompt, cached = report.tokens_in * scale, float(first.cached)
    if report.checkpoints:
        if (before.cached or first.cached) and not report.cache_expired:
            cached = max(cached, before.tokens_in * scale)
    elif first.cached >= WARM_SHARE * before.tokens_sent * scale:
        cached += (before.tokens_in - before.tokens_sent) * scale
    window = report.window
    if window and report.window_source == "setting":
        window = max(window, listed_window or 0)  # it may be set low on purpose, to save money
    beyond = max(prompt - window, 0) if window else 0
    return _usage(report, prompt - beyond, cached - beyond)


def _if_folded(report: Report) -> Usage:
    """In shadow mode. The recalls that the model might have made cannot be known."""
    seen, before = report.usage[0], report.before
    scale = seen.prompt / report.tokens_in
    cached = 0.0 if report.checkpoints else float(seen.cached)
    if cached >= WARM_SHARE * before.tokens_in * scale:
        cached -= (before.tokens_in - before.tokens_sent) * scale
    return _usage(report, report.tokens_sent * scale, cached)


def _usage(report: Report, prompt: float, cached: float) -> Usage:
    """The unseen request writes as much of its fresh part to the cache as the seen one did."""
    seen, cached = report.usage[0], min(max(cached, 0), prompt)
    written = (prompt - cached) * seen.cache_written / max(seen.prompt - seen.cached, 1)
    return Usage(round(prompt), round(cached), round(written), report.usage[-1].output)
