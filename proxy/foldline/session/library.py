"""The journal and the archive as people read them. Reading renews nothing."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from foldline.session import archive, journal
from foldline.session.journal import SESSIONS, Fold, Session, TurnRecord, decode
from foldline_storage import Store

WHY_NOT_ARCHIVED = (
    "It may have expired or been forgotten, the archive may be off, or the reference may name "
    "something that only the conversation holds: a list of steps, or text that stayed in sight."
)


@dataclass(frozen=True)
class Account:
    """A session with its turns, oldest first."""

    session: Session
    turns: list[TurnRecord]

    @property
    def tokens_in(self) -> int:
        return sum([turn.tokens_in for turn in self.turns if turn.answered])

    @property
    def tokens_sent(self) -> int:
        return sum([turn.tokens_sent + turn.tokens_hidden for turn in self.turns if turn.answered])

    @property
    def saved(self) -> float:
        """The share of prompt tokens, net of hidden rounds. It may be negative."""
        return 1 - self.tokens_sent / self.tokens_in if self.tokens_in else 0

    @property
    def checkpoints(self) -> int:
        return sum([bool(turn.checkpoints) for turn in self.turns if turn.answered])

    @property
    def recalls(self) -> int:
        return sum([turn.events.get("recalls", 0) for turn in self.turns])

    @property
    def model(self) -> str:
        return self.turns[-1].model if self.turns else ""

    @property
    def last_active(self) -> float:
        return self.turns[-1].time if self.turns else self.session.started


class Library:
    def __init__(self, store: Store) -> None:
        self.store = store

    async def sessions(self, skip: int = 0, count: int | None = None) -> list[Session]:
        """The most recently active first."""
        entries = await self.store.newest(SESSIONS, None if count is None else skip + count)
        return decode(Session, [entry.value for entry in islice(entries, skip, None)])

    async def session(self, id_: str) -> Session | None:
        found = decode(Session, (await self.store.peek(SESSIONS, [id_])).values())
        return found[0] if found else None

    async def account(self, session: Session) -> Account:
        turns = await self._records(TurnRecord, journal.turns_shelf(session.id))
        return Account(session, sorted(turns, key=lambda turn: turn.id))

    async def folds(self, session: Session) -> list[Fold]:
        """By turn, and within a turn as the history has them."""
        folds = await self._records(Fold, journal.folds_shelf(session.id))
        return sorted(folds, key=lambda fold: (fold.turn, fold.position))

    async def originals(self, tenant: str, refs: Sequence[str]) -> dict[str, str]:
        """Those that the archive holds, each checked against its hash."""
        records: dict[str, bytes] = {}
        for shelf, keys in archive.by_shelf(tenant, refs).items():
            records |= await self.store.peek(shelf, keys)
        return await asyncio.to_thread(_texts, records, named_by_hash=True)

    async def replacements(self, session: Session, folds: Sequence[Fold]) -> dict[str, str]:
        """What the model was shown instead, by the fold's id."""
        records = await self.store.peek(journal.shown_shelf(session.id), [f.id for f in folds])
        return await asyncio.to_thread(_texts, records, named_by_hash=False)

    async def original(self, ref: str) -> str | None:
        """From any tenant's archive: a reference names the same text in all of them."""
        for tenant in dict.fromkeys(session.tenant for session in await self.sessions()):
            if found := await self.originals(tenant, [ref]):
                return found[ref]
        return None

    async def _records[R: journal.Record](self, kind: type[R], shelf: str) -> list[R]:
        values = [entry.value for entry in await self.store.newest(shelf)]
        return await asyncio.to_thread(decode, kind, values)


def _texts(records: dict[str, bytes], *, named_by_hash: bool) -> dict[str, str]:
    texts = {key: archive.unpack(records[key], key if named_by_hash else None) for key in records}
    return {key: text for key, text in texts.items() if text is not None}
