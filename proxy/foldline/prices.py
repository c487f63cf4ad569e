"""A model's listed window and prices, from the table that ships inside `genai-prices`.

The first look-up loads that table, which takes about 0.3 s: make it off the event loop.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

# A caller chooses the name, so both its length and the number remembered have a bound.
MAX_NAME = 200
MAX_MODELS = 512

# Ollama's "deepseek-r1:8b" has neither the window nor the price of the hosted model.
_LOCAL_TAG = re.compile(r":(?:latest|[\d.]+b)\b")

# They list models under names of their own, such as "anthropic/claude-sonnet-4.5".
_RESELLERS = ("openrouter", "aws")


@dataclass(frozen=True, slots=True)
class Prices:
    """US dollars a token, at the lowest tier where the price rises with the prompt's size."""

    input: float
    cached: float
    cache_write: float
    output: float


def listed_window(model: str) -> int | None:
    """For OpenAI's models this includes the output."""
    return _look_up(model[:MAX_NAME])[0]


def prices_of(model: str) -> Prices | None:
    return _look_up(model[:MAX_NAME])[1]


@lru_cache(MAX_MODELS)
def _look_up(model: str) -> tuple[int | None, Prices | None]:
    listings = [] if _LOCAL_TAG.search(model) else _listings(model.lower())
    window = next(filter(None, (listing.context_window for listing in listings)), None)
    return window, next(filter(None, map(_prices, listings)), None)


def _listings(model: str) -> list[ModelInfo]:
    """The resellers' entries for a name with a prefix, then those of the model's maker.

    The library's own search is not used, since it remembers every name that it is asked.
    """
    from genai_prices.data import providers

    bare = model.rpartition("/")[2]
    searches = [(p, model) for p in providers if p.id in _RESELLERS and re.search("[/:]", model)]
    searches += [
        (p, name)
        for name in dict.fromkeys([model, bare])
        for p in providers
        if p.model_match and p.model_match.is_match(name)
    ]
    found = (provider.find_model(name, all_providers=providers) for provider, name in searches)
    return list(filter(None, found))


def _prices(listing: ModelInfo) -> Prices | None:
    listed = listing.get_prices(datetime.now(UTC))

    def per_token(unit: str, otherwise: float) -> float:
        price = getattr(listed, f"{unit}_mtok", None)
        return otherwise if price is None else float(getattr(price, "base", price)) / 1_000_000

    fresh = per_token("input", 0)
    if not fresh:
        return None
    return Prices(
        input=fresh,
        cached=per_token("cache_read", fresh),
        cache_write=per_token("cache_write", fresh),
        output=per_token("output", 0),
    )
