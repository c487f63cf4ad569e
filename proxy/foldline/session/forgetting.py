"""Removing sessions from the store: their plans, their journal, and their part of the archive."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from foldline.session import archive, journal
from foldline.session.journal import SESSIONS, Session
from foldline.session.library import Library


class Forgotten(NamedTuple):
    originals: int
    shared: int
    """Originals that stay, because another session of the tenant folded the same text."""


async def forget(library: Library, sessions: Sequence[Session]) -> Forgotten:
    """What lists a thing goes after the thing, so an attempt that fails can be made again."""
    store, ids = library.store, {session.id for session in sessions}
    others = [other for other in await library.sessions() if other.id not in ids]
    doomed: dict[str, list[str]] = {}
    originals = shared = 0
    for tenant in {session.tenant for session in sessions}:
        refs = await _refs(library, tenant, sessions)
        own = refs - await _refs(library, tenant, others)
        doomed |= archive.by_shelf(tenant, own)
        originals, shared = originals + len(own), shared + len(refs - own)
    for shelf in {session.plans for session in sessions}:
        # All that no other session claims, since a crash can leave a plan without its turn.
        accounts = [await library.account(other) for other in others if other.plans == shelf]
        claimed = {key for account in accounts for turn in account.turns for key in turn.plans}
        doomed[shelf] = [
            entry.key for entry in await store.newest(shelf) if entry.key not in claimed
        ]
    await asyncio.gather(*[store.delete(shelf, keys) for shelf, keys in doomed.items()])
    shelves = (journal.shown_shelf, journal.folds_shelf, journal.turns_shelf)
    await asyncio.gather(*[store.delete(shelf(id_)) for id_ in ids for shelf in shelves])
    await store.delete(SESSIONS, list(ids))
    return Forgotten(originals, shared)


async def _refs(library: Library, tenant: str, sessions: Sequence[Session]) -> set[str]:
    theirs = [session for session in sessions if session.tenant == tenant]
    return {fold.ref for session in theirs for fold in await library.folds(session)}
