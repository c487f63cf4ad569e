"""A model's window: from the settings, else a recent refusal, the endpoint, or a table."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from fnmatch import fnmatchcase
from functools import partial
from time import monotonic
from typing import NamedTuple

from foldline.engine.ports import Endpoint
from foldline.prices import listed_window
from foldline.session.plan import Window
from foldline.session.recent import Recent
from foldline.settings import Settings

log = logging.getLogger("foldline")

# Local servers get restarted with another size, and nothing tells us.
LEARNED_SECONDS, ASKED_SECONDS = 3600, 300
REMEMBERED = 10_000

Key = tuple[str, str, str]


class Learned(NamedTuple):
    window: Window
    until: float


class Asked(NamedTuple):
    answer: asyncio.Future[Window | None]
    until: float


class Windows:
    """Kept apart by tenant: limits differ between accounts, and none may shrink another's."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._learned: Recent[Key, Learned] = Recent(REMEMBERED, bool)
        self._asked: Recent[Key, Asked] = Recent(REMEMBERED, bool)

    async def of(self, tenant: str, endpoint: Endpoint, model: str) -> Window | None:
        key = (tenant, endpoint.name, model)
        configured = self._configured(model)
        learned = self._learned.get(key)
        if learned and learned.until > monotonic():
            # A setting above what the endpoint really takes would cost a refusal on every turn.
            return learned.window.or_smaller(configured)
        if configured:
            return configured
        return await self._ask(key, partial(_look_up, endpoint, model))

    async def ask_again(self, tenant: str, endpoint: Endpoint, model: str) -> Window | None:
        """Ollama tells the size only once a request has made it load the model."""
        key = (tenant, endpoint.name, f"{model} again")
        return await self._ask(key, partial(endpoint.ask_window, model))

    def learn(self, tenant: str, endpoint: Endpoint, model: str, window: Window) -> None:
        log.info("the window of %r is %d tokens (%s)", model, window.tokens, window.source)
        learned = Learned(window, monotonic() + LEARNED_SECONDS)
        self._learned.put((tenant, endpoint.name, model), learned)

    async def _ask(
        self, key: Key, question: Callable[[], Awaitable[Window | None]]
    ) -> Window | None:
        asked = self._asked.get(key)
        if asked is None or asked.until < monotonic():
            asked = Asked(asyncio.ensure_future(question()), monotonic() + ASKED_SECONDS)
            self._asked.put(key, asked)
        return await asyncio.shield(asked.answer)

    def _configured(self, model: str) -> Window | None:
        windows = self._settings.windows
        matching = (size for pattern, size in windows.items() if fnmatchcase(model, pattern))
        size = windows.get(model) or next(matching, self._settings.window)
        return Window(size, "setting") if size else None


async def _look_up(endpoint: Endpoint, model: str) -> Window | None:
    if window := await endpoint.ask_window(model):
        return window
    listed = await asyncio.to_thread(listed_window, model)
    return Window(listed, "table") if listed else None
