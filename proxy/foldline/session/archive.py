"""Originals that were left out, for the inspector and for references that outlive their history."""

from collections.abc import Iterable, Iterator
from time import time

import zstandard

from foldline.history import Item, Role, reference
from foldline.history.item import SEPARATOR
from foldline.session.recent import Recent
from foldline.session.vault import Vault
from foldline_storage import Entry

FORMAT = b"\x01"
REMEMBERED_REFS = 50_000


def shelf_of(tenant: str, ref: str) -> str:
    """Spread by the reference, so that one busy tenant does not load one Redis slot."""
    return f"archive/{tenant}/{ref[-1]}"


def unpack(ref: str, record: bytes) -> str | None:
    """The text in a record, if it is what its reference names."""
    try:
        content = zstandard.decompress(record[1:])
    except zstandard.ZstdError:
        return None
    if record[:1] != FORMAT or reference(content) != ref:
        return None
    return content.partition(SEPARATOR)[0].decode(errors="surrogatepass")


class Archive:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        # Every checkpoint leaves the same old items out again. The hour makes them be put anew
        # now and then, which renews them and refills a store that was emptied.
        self._kept: Recent[tuple[str, str, int], bool] = Recent(REMEMBERED_REFS, int)

    def keep(self, tenant: str, items: Iterable[Item]) -> None:
        self._vault.put_later(self._entries(tenant, items))

    def _entries(self, tenant: str, items: Iterable[Item]) -> Iterator[Entry]:
        hour = int(time() // 3600)
        for item in items:
            if not self._kept.get(key := (tenant, item.ref, hour)):
                self._kept.put(key, True)
                record = FORMAT + zstandard.compress(item.archived, 1)
                yield Entry(shelf_of(tenant, item.ref), item.ref, record)

    async def find(self, tenant: str, ref: str) -> Item | None:
        entry = await self._vault.first(shelf_of(tenant, ref), [ref])
        text = unpack(ref, entry.value) if entry else None
        return None if text is None else Item(Role.RESULT, text)
