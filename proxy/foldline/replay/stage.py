"""What stands in for the endpoint, the agent and the store."""

from collections.abc import Sequence

import httpx

from foldline.dialects.base import Rendered
from foldline.dialects.reply import Reply
from foldline.dialects.wire import dump, join, load, split
from foldline.engine.ports import Headers
from foldline.history import Usage
from foldline.replay.cache import PrefixCache
from foldline.replay.forms import STAND_IN
from foldline.replay.recording import Exchange, prompt_of
from foldline.session.items import KnownItems, Reading
from foldline.session.plan import Window
from foldline_storage import Entry


class RecordedEndpoint:
    """Serves one turn. It has a window and a cache, and says what the model once said."""

    name = "the recording"

    def __init__(
        self, exchange: Exchange, cache: PrefixCache, known: KnownItems, stated: int | None
    ) -> None:
        self._exchange, self._cache, self._known, self._stated = exchange, cache, known, stated
        self.window: Window | None = None
        self.accepted: list[Usage] = []

    async def ask_window(self, model: str) -> Window | None:
        return Window(self._stated, "log") if self._stated else None

    async def send(self, request: Rendered | None) -> httpx.Response:
        form = self._exchange.form
        body = request.body if request else join(self._exchange.split_body())
        sent = form.dialect.parse(split(body), Reading(self._known, self.name).read_all)
        prompt = prompt_of(sent)
        tokens = sum([item.tokens for item in prompt])
        if self.window and tokens > self.window.tokens:
            refusal = form.dialect.overflow(sent, self.window.tokens, tokens, "")
            return httpx.Response(refusal.status, headers=refusal.headers, content=refusal.body)
        recorded = [] if self.accepted else [load(each.wire) for each in self._exchange.reply]
        self.accepted.append(self._cache.admit(prompt))
        answer = dump(form.response(recorded or [STAND_IN], tokens))
        return httpx.Response(200, headers={"content-type": "application/json"}, content=answer)


class DeafAgent:
    """Its next request is already recorded, so all that it takes in is the status."""

    def __init__(self) -> None:
        self.begun, self.status = False, 0

    def prepare(self, status: int, headers: Headers, reply: Reply | None = None) -> None:
        self.status = status

    async def send(self, body: bytes) -> None:
        self.begun = self.begun or bool(body)

    async def end(self, body: bytes) -> None:
        self.begun = True

    async def relay(self, response: httpx.Response) -> None:
        self.begun, self.status = True, response.status_code


class ScratchStore:
    """Lasts as long as one replay."""

    def __init__(self) -> None:
        self._shelves: dict[str, dict[str, Entry]] = {}

    async def first(self, shelf: str, keys: Sequence[str]) -> Entry | None:
        return next(filter(None, map(self._shelves.get(shelf, {}).get, keys)), None)

    async def peek(self, shelf: str, keys: Sequence[str]) -> dict[str, bytes]:
        entries = self._shelves.get(shelf, {})
        return {key: entries[key].value for key in keys if key in entries}

    async def put(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            shelf = self._shelves.setdefault(entry.shelf, {})
            shelf[entry.key] = shelf.pop(entry.key, entry)

    async def newest(self, shelf: str, limit: int | None = None) -> list[Entry]:
        return [*reversed(self._shelves.get(shelf, {}).values())][:limit]

    async def delete(self, shelf: str, keys: Sequence[str] | None = None) -> None:
        entries = self._shelves.get(shelf, {})
        for key in list(entries) if keys is None else keys:
            entries.pop(key, None)

    async def clear(self) -> None:
        self._shelves.clear()

    async def ping(self) -> None:
        pass

    async def close(self) -> None:
        pass
