"""Items already seen, so that each is decoded and counted once however often it is resent."""

import secrets
from collections.abc import Sequence
from itertools import chain, repeat
from typing import cast

from msgspec import Raw
from xxhash import xxh3_64_intdigest, xxh3_128_digest

from foldline.dialects.base import Reader
from foldline.history import Item
from foldline.session.recent import Recent

Items = tuple[Item, ...]
KnownItems = Recent[bytes, Items]

# An item keeps its bytes and its text, and perhaps a rewording, in objects of about this size.
COPIES, OVERHEAD = 3, 1000
_SECRET = secrets.randbits(64)
STAND_IN = b'"%b"' % secrets.token_hex(16).encode()
"""An element that no agent can send. It stands for those that were skipped."""


def secret_seed(scope: str) -> int:
    """Each tenant has hashes of its own, so not even timing tells what another has sent."""
    return xxh3_64_intdigest(scope.encode(), _SECRET)


class Reading:
    """Reads the pieces of one request."""

    def __init__(self, known: KnownItems, tenant: str, skipped: Items = ()) -> None:
        self._known, self._tenant, self._skipped = known, tenant, skipped
        self.new_bytes = 0

    def read_all(self, pieces: Sequence[Raw | bytes], read: Reader) -> list[Item]:
        seed = secret_seed(f"{self._tenant} {read.__module__} {read.__qualname__}")
        keys = list(map(xxh3_128_digest, cast("list[bytes]", pieces), repeat(seed)))
        found = self._known.young(keys)
        for at in [at for at, items in enumerate(found) if items is None]:
            found[at] = self._known.get(keys[at]) or self._learn(keys[at], bytes(pieces[at]), read)
        return list(chain.from_iterable(cast("list[Items]", found)))

    def _learn(self, key: bytes, wire: bytes, read: Reader) -> Items:
        if wire == STAND_IN:
            return self._skipped
        self.new_bytes += len(wire)
        items = read(wire)
        self._known.put(key, items)
        return items


def weight_of(items: Sequence[Item]) -> int:
    """The items of one element share its bytes."""
    return OVERHEAD * len(items) + COPIES * sum(map(len, {i.wire or i.text for i in items}))
