"""The engine, for requests that are already read and a run that leaves no trace."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from msgspec import Raw

from foldline.dialects.base import Reader, Request
from foldline.engine.limits import ITEMS
from foldline.engine.parsing import Parsed
from foldline.engine.ports import Incoming
from foldline.engine.scribe import Scribe
from foldline.engine.shared import Engine
from foldline.history import Item, Outline
from foldline.replay.recording import Exchange, Recording
from foldline.replay.stage import ScratchStore
from foldline.session.items import Reading
from foldline.session.keys import Keys
from foldline.settings import Settings

TENANT = "replay"
# A summary would be a call to a real model, and a recorded model never recalls from an archive.
OVERRIDES = {"summary_model": None, "summary_upstream": None, "archive": False, "shadow": False}


class IdleScribe(Scribe):
    async def write(self, *_: object, **__: object) -> None:
        pass


class OfflineEngine(Engine):
    """Every request holds the whole history, so writing each one out only to split it again would
    take time that grows with the square of a run's bytes. A recording's messages are read once.
    """

    def __init__(self, settings: Settings, recording: Recording) -> None:
        super().__init__(settings.model_copy(update=OVERRIDES), ScratchStore())
        self.scribe = IdleScribe(self.vault, keeps_text=False)
        lists = {id(each.history.shared): each.history.shared for each in recording.exchanges}
        self._recorded = {id(wire): items for wire, items in chain.from_iterable(lists.values())}
        self._next: Request
        self._outline = Outline([])
        # An agent moves its cache mark along, so the earlier turns of one body show none.
        last = recording.exchanges[-1]
        whole = replace(last, history=last.history.then(*last.reply))
        self._cache_seconds = self._request_of(whole).cache_seconds

    def cue(self, exchange: Exchange) -> Request:
        """Make this the request of the next turn, whatever body that comes with."""
        request = self._request_of(exchange)
        self._next = replace(request, cache_seconds=request.cache_seconds or self._cache_seconds)
        return self._next

    async def parse(self, incoming: Incoming) -> Parsed:
        self._outline = Outline(self._next.history, self._outline)
        keys = Keys(incoming.dialect.name.encode(), self._outline)
        return Parsed(
            incoming.dialect, self._next, keys, size=0, new_bytes=0, nearest_limit=ITEMS.share(0)
        )

    def _request_of(self, exchange: Exchange) -> Request:
        dialect, earlier = exchange.form.dialect, self._outline.history
        return dialect.parse(exchange.split_body(), self._read_all, earlier)

    def _read_all(self, pieces: Sequence[Raw | bytes], read: Reader) -> list[Item]:
        reading, recorded = Reading(self._items, TENANT), self._recorded.get
        found = [recorded(id(piece)) or reading.read_all([piece], read) for piece in pieces]
        return list(chain.from_iterable(found))
