"""Originals that were left out, for the inspector and for references that outlive their history."""

from collections.abc import Iterable
from compression import zstd

from foldline.history import Item, Role, reference
from foldline.history.item import SEPARATOR
from foldline.session.vault import Vault
from foldline_storage import Entry

FORMAT = b"\x01"


def shelf_of(tenant: str, ref: str) -> str:
    """Spread by the reference, so that one busy tenant does not load one Redis slot."""
    return f"archive/{tenant}/{ref[-1]}"


def by_shelf(tenant: str, refs: Iterable[str]) -> dict[str, list[str]]:
    shelves: dict[str, list[str]] = {}
    for ref in refs:
        shelves.setdefault(shelf_of(tenant, ref), []).append(ref)
    return shelves


def pack(content: bytes) -> bytes:
    return FORMAT + zstd.compress(content, 1)


def unpack(record: bytes, ref: str | None = None) -> str | None:
    """The text in a record, unless it is damaged, or is not what the reference names."""
    try:
        content = zstd.decompress(record[1:])
        if record[:1] != FORMAT or (ref and reference(content) != ref):
            return None
        return content.partition(SEPARATOR)[0].decode(errors="surrogatepass")
    except zstd.ZstdError, UnicodeDecodeError:
        return None


def archived(tenant: str, item: Item) -> Entry:
    return Entry(shelf_of(tenant, item.ref), item.ref, pack(item.archived))


class Archive:
    """The archive as a turn reads it."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault

    async def find(self, tenant: str, ref: str) -> Item | None:
        entry = await self._vault.first(shelf_of(tenant, ref), [ref])
        text = unpack(entry.value, ref) if entry else None
        return None if text is None else Item(Role.RESULT, text)
