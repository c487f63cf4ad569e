"""What a turn cost, beside what it would have cost without foldline.

Only one of the two bills is ever seen. The other is worked out from it, and doubt counts against
foldline:

- Without foldline the agent's last request would still be cached, if this endpoint caches. So
  most of what is folded saves only the cached price, and a checkpoint pays for the cache it voids.
- Every round that was billed counts, hidden or retried, and so does a summary.
- Tokens beyond the model's window earn nothing, since no endpoint would have taken them.
"""

from collections.abc import Callable
from typing import NamedTuple

from foldline.engine.report import Report
from foldline.history import Usage
from foldline.prices import Prices, listed_window, prices_of

# Caches work in blocks and stop at marks, so even a warm one misses the end of the last request.
WARM_SHARE = 0.5

PriceList = Callable[[str], Prices | None]


class Bills(NamedTuple):
    """In US dollars."""

    with_foldline: float
    without_foldline: float

    @property
    def saved(self) -> float:
        return self.without_foldline - self.with_foldline


def bills_for(report: Report, price_list: PriceList = prices_of) -> Bills | None:
    """None for a model with no listed price. The first call loads the prices, which is slow."""
    if (prices := price_list(report.model)) is None:
        return None
    paid = sum(cost_of(usage, prices) for usage in report.usage)
    own = sum(cost_of(usage, price_list(model)) for model, usage in report.own_calls)
    measured = all(usage.prompt for usage in report.usage) and report.tokens_in and paid
    # Of a conversation that is first met halfway through, nobody knows what was cached.
    if not measured or (report.checkpoints and not report.before.tokens_in):
        return Bills(paid + own, paid)
    if report.shadow:
        return Bills(cost_of(_if_folded(report), prices), paid)
    return Bills(paid + own, cost_of(_if_whole(report), prices))


def cost_of(usage: Usage, prices: Prices | None) -> float:
    if prices is None:
        return 0
    fresh = max(usage.prompt - usage.cached - usage.cache_written, 0)
    return (
        fresh * prices.input
        + usage.cached * prices.cached
        + usage.cache_written * prices.cache_write
        + usage.output * prices.output
    )


def _if_whole(report: Report) -> Usage:
    first, before = report.usage[0], report.before
    scale = report.usage[-1].prompt / max(report.tokens_sent, 1)
    prompt, cached = report.tokens_in * scale, float(first.cached)
    if report.checkpoints:
        if (before.cached or first.cached) and not report.cache_expired:
            cached = max(cached, before.tokens_in * scale)
    elif first.cached >= WARM_SHARE * before.tokens_sent * scale:
        cached += (before.tokens_in - before.tokens_sent) * scale
    window = report.window
    if window and report.window_source == "setting":
        # It may be set low on purpose, to save money.
        window = max(window, listed_window(report.model) or 0)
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
