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


class Reading:
    """Reads the pieces of one request."""

    def __init__(self, known: KnownItems, tenant: str) -> None:
        self._known, self._tenant = known, tenant
        self.new_bytes = 0

    def read_all(self, pieces: Sequence[Raw | bytes], read: Reader) -> list[Item]:
        # Each tenant has hashes of its own, so not even timing tells what another has sent.
        scope = f"{self._tenant} {read.__module__} {read.__qualname__}"
        seed = xxh3_64_intdigest(scope.encode(), _SECRET)
        keys = list(map(xxh3_128_digest, cast("list[bytes]", pieces), repeat(seed)))
        found = self._known.young(keys)
        for at in [at for at, items in enumerate(found) if items is None]:
            found[at] = self._known.get(keys[at]) or self._learn(keys[at], bytes(pieces[at]), read)
        return list(chain.from_iterable(cast("list[Items]", found)))

    def _learn(self, key: bytes, wire: bytes, read: Reader) -> Items:
        self.new_bytes += len(wire)
        items = read(wire)
        self._known.put(key, items)
        return items


def weight_of(items: Sequence[Item]) -> int:
    """The items of one element share its bytes."""
    return OVERHEAD * len(items) + COPIES * sum(map(len, {i.wire or i.text for i in items}))
