"""The little that each turn needs to know of a whole history."""

from functools import cached_property
from itertools import pairwise

from foldline.history.item import Item, Role


class Outline:
    """Given the outline of an earlier form of the history, it looks at the new items alone."""

    history: list[Item]
    digests: bytes
    """Those of all items, joined."""
    replies: int

    def __init__(self, history: list[Item], earlier: Outline | None = None) -> None:
        if earlier and history[: len(earlier.history)] != earlier.history:
            earlier = None
        known = len(earlier.history) if earlier else 0
        self.history, self._new = history, history[known:]
        self._known_tokens = earlier.tokens if earlier else 0
        self.digests = (earlier.digests if earlier else b"") + b"".join(
            [item.digest for item in self._new]
        )
        roles = [history[known - 1].role if known else None, *[item.role for item in self._new]]
        begun = [role is Role.ASSISTANT is not before for before, role in pairwise(roles)]
        self.replies = (earlier.replies if earlier else 0) + sum(begun)

    @cached_property
    def tokens(self) -> int:
        return self._known_tokens + sum([item.tokens for item in self._new])
