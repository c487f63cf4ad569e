"""A provider's prompt cache, at its kindest to an agent without foldline: it never expires."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress, count
from operator import is_not, ne
from typing import NamedTuple

from foldline.history import Item, Usage, count_tokens

# OpenAI's figures. Anthropic's minimum is the same for most models.
SHORTEST_CACHED, BLOCK_TOKENS = 1024, 128
# Prompts part in the middle of an item only a few ways; this bounds the search where they do not.
BRANCHES_COMPARED = 8


@dataclass(slots=True)
class Prefix:
    tokens: int = 0
    last: Item | None = None
    longer: dict[tuple[bytes, str], Prefix] = field(default_factory=dict)


class Prompt(NamedTuple):
    items: Sequence[Item]
    path: list[Prefix]


class PrefixCache:
    def __init__(self) -> None:
        self._latest = Prompt((), [Prefix()])

    def admit(self, items: Sequence[Item]) -> Usage:
        """Keep a prompt, and say how much of it was there already."""
        latest, path = self._latest
        same = _alike_at_first(items, latest, is_not)
        del path[same + 1 :]
        cached = path[-1].tokens
        for item in items[same:]:
            prefix, key = path[-1], (item.digest, item.reasoning)
            if key in prefix.longer:
                cached = prefix.longer[key].tokens
            else:
                cached += _shared_opening(item, prefix)
                prefix.longer[key] = Prefix(prefix.tokens + item.tokens, item)
            path.append(prefix.longer[key])
        self._latest = Prompt(items, path)
        cached = cached // BLOCK_TOKENS * BLOCK_TOKENS if cached >= SHORTEST_CACHED else 0
        return Usage(path[-1].tokens, cached)


def _shared_opening(item: Item, prefix: Prefix) -> int:
    others = [branch.last for branch in prefix.longer.values()][-BRANCHES_COMPARED:]
    lengths = (_alike_at_first(item.content, other.content, ne) for other in others if other)
    return count_tokens(item.content[: max(lengths, default=0)])


def _alike_at_first[T](one: Sequence[T], other: Sequence[T], differ: Callable[[T, T], bool]) -> int:
    differing = compress(count(), map(differ, one, other, strict=False))
    return next(differing, min(len(one), len(other)))
