"""What each turn cost with foldline and without, and the sums."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from foldline.history import Usage
from foldline.prices import Prices, prices_of

# The unit of the bill is one fresh token. Most providers take a tenth of that for a cached one.
COMMON_PRICES = Prices(input=1, cached=0.1, cache_write=1, output=0)


@dataclass(frozen=True)
class Outcome:
    """Of one turn."""

    model: str
    window: int | None
    plain: Usage
    """Without foldline, had the window been endless."""
    rounds: Sequence[Usage]
    """With it: those that the endpoint accepted."""
    answered: bool
    checkpoints: Sequence[str]
    passed: str
    """Why foldline left the request as it came, if it did."""

    @property
    def sent(self) -> int:
        return max((usage.prompt for usage in self.rounds), default=0)

    @property
    def overflows(self) -> bool:
        return self.window is not None and self.plain.prompt > self.window


class Pair(NamedTuple):
    without: float
    folded: float

    @property
    def ratio(self) -> float | None:
        return self.folded / self.without if self.without else None


class Score:
    """A turn that failed was not billed, so it is left out on both sides."""

    def __init__(self, outcomes: Iterable[Outcome]) -> None:
        self.outcomes = list(outcomes)
        self._answered = answered = [each for each in self.outcomes if each.answered]
        self.failed = len(self.outcomes) - len(answered)
        self.passed = Counter(each.passed for each in self.outcomes if each.passed)
        self.checkpoints = Counter(cause for each in self.outcomes for cause in each.checkpoints)
        self.overflows_avoided = sum(each.overflows for each in answered)
        self.extra_calls = sum(len(each.rounds) - 1 for each in answered)
        self.peak = Pair(
            max((each.plain.prompt for each in self.outcomes), default=0),
            max((each.sent for each in self.outcomes), default=0),
        )
        self.tokens = self._total(lambda model, usage: usage.prompt)
        self.bill = self._total(lambda model, usage: _cost(usage, COMMON_PRICES))
        listed = {each.model: prices for each in answered if (prices := prices_of(each.model))}
        self.dollars: Pair | None = None
        if answered and all(each.model in listed for each in answered):
            self.dollars = self._total(lambda model, usage: _cost(usage, listed[model]))

    @property
    def window(self) -> int | None:
        """Of the turn with the largest prompt, should there be several models."""
        return max(self.outcomes, key=lambda each: each.plain.prompt).window

    def _total(self, measure: Callable[[str, Usage], float]) -> Pair:
        return Pair(
            sum(measure(each.model, each.plain) for each in self._answered),
            sum(measure(each.model, usage) for each in self._answered for usage in each.rounds),
        )


def _cost(usage: Usage, prices: Prices) -> float:
    """Whatever is not read from the cache is written to it."""
    fresh = max(prices.input, prices.cache_write)
    return (usage.prompt - usage.cached) * fresh + usage.cached * prices.cached
