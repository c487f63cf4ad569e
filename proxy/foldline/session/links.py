"""Replies that an endpoint stores under another id, or with more calls, than the agent was given.

An agent may go on from such a reply by its id alone, and that request then needs a repair.
"""

from foldline.dialects.reply import Link
from foldline.history import fingerprint, to_bytes
from foldline.session.recent import Recent
from foldline.session.vault import Vault
from foldline_storage import Entry

REMEMBERED_LINKS = 10_000


class Links:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._repairs: Recent[tuple[str, str], bytes] = Recent(REMEMBERED_LINKS, bool)

    async def keep(self, tenant: str, link: Link) -> None:
        place = _place(tenant, link.reply_id)
        self._repairs.put(place, link.repair)
        await self._vault.put([Entry(*place, link.repair)])

    async def repair_for(self, tenant: str, reply_id: str) -> bytes | None:
        shelf, key = _place(tenant, reply_id)
        if repair := self._repairs.get((shelf, key)):
            return repair
        entry = await self._vault.first(shelf, [key])
        return entry.value if entry else None


def _place(tenant: str, reply_id: str) -> tuple[str, str]:
    return f"links/{tenant}", fingerprint(to_bytes(reply_id)).hex()
