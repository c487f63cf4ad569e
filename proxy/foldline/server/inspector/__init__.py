"""The inspector at /foldline/: what foldline did to each prompt, for whoever has the token."""

import re
from functools import cached_property

from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Receive, Scope, Send

from foldline.server.inspector.token import admin_token
from foldline.settings import Settings
from foldline_storage import Store

# Wider than the pages' own paths: a mistyped sign-in link must not carry the token upstream.
_OURS = re.compile(r"/+(v1/+)?foldline(/|$)", re.IGNORECASE)


def is_inspectors(path: str) -> bool:
    return bool(_OURS.match(path))


class Inspector(BaseRoute):
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return Match.FULL if is_inspectors(scope["path"]) else Match.NONE, {}

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._site(scope, receive, send)

    @cached_property
    def _site(self) -> ASGIApp:
        """Made on the first visit, so that a start does not pay for the templates."""
        from foldline.server.inspector.door import Door
        from foldline.server.inspector.pages import Pages
        from foldline.session.library import Library

        pages = Pages(Library(self._store), self._settings)
        return Door(admin_token(self._settings), pages.answer)
