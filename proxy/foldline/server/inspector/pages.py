"""The inspector's pages. Each reads a bounded part of the store, and none writes."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from foldline.history import split_lines, to_bytes
from foldline.server.inspector.chart import chart_of
from foldline.server.inspector.hidden import hidden_calls
from foldline.server.inspector.html import HOME, page
from foldline.session.journal import Session
from foldline.session.library import WHY_NOT_ARCHIVED, Library
from foldline.session.search import Place, search
from foldline.settings import Settings
from foldline_storage import StoreError

SESSIONS_A_PAGE, TURNS_A_PAGE, FOLDS_A_PAGE, LINES_A_PAGE = 25, 50, 40, 1000
_SESSION = "sessions/([0-9a-f]+)"
_REFERENCE = "fold:[0-9a-f]+"


class Missing(Exception):
    """Its message is for the reader."""


class Paged[T](NamedTuple):
    rows: Sequence[T]
    number: int
    skipped: int
    has_more: bool


class Pages:
    def __init__(self, library: Library, settings: Settings) -> None:
        self._library, self._settings = library, settings
        self._routes: dict[str, Callable[..., Awaitable[Response]]] = {
            "": self.sessions,
            "archive": self.archive,
            _SESSION: self.session,
            f"{_SESSION}/turns/([0-9a-f]+)": self.turn,
            f"{_SESSION}/({_REFERENCE})": self.original,
        }

    async def answer(self, request: Request) -> Response:
        if not request.scope["path"].startswith(HOME):
            return RedirectResponse(HOME)
        try:
            for pattern, show in self._routes.items():
                if found := re.fullmatch(f"{HOME}{pattern}/?", request.scope["path"]):
                    return await show(request, *found.groups())
            raise Missing("There is no such page.")
        except Missing as missing:
            return await page("trouble", 404, title="Not found", cause=missing)
        except StoreError as error:
            return await page("trouble", 503, title="The store is down", cause=error)

    async def sessions(self, request: Request) -> Response:
        number = _number(request, "page", 1)
        skipped = (number - 1) * SESSIONS_A_PAGE
        found = await self._library.sessions(skipped, SESSIONS_A_PAGE + 1)
        accounts = [await self._library.account(each) for each in found[:SESSIONS_A_PAGE]]
        paged = Paged(accounts, number, skipped, len(found) > SESSIONS_A_PAGE)
        return await page("sessions", paged=paged, days=self._settings.retention_days)

    async def session(self, request: Request, id_: str) -> Response:
        account = await self._library.account(await self._session(id_))
        turns = account.turns
        paged = _paged(request, turns[::-1], TURNS_A_PAGE)
        return await page("session", account=account, chart=turns and chart_of(turns), paged=paged)

    async def turn(self, request: Request, id_: str, turn_id: str) -> Response:
        library, session = self._library, await self._session(id_)
        turns = (await library.account(session)).turns
        at = next((at for at, turn in enumerate(turns) if turn.id == turn_id), None)
        if at is None:
            raise Missing("This turn is not in the journal. It may have expired.")
        folds = await library.folds(session)
        made = [fold for fold in folds if fold.turn == turn_id]
        digest = [fold for fold in made if fold.is_digest]
        paged = _paged(request, sorted(made, key=lambda fold: not fold.in_digest), FOLDS_A_PAGE)
        return await page(
            "turn",
            session=session,
            turn=turns[at],
            before=turns[:at][-1:],
            after=turns[at + 1 : at + 2],
            checkpoint=[each for each in turns[:at] if each.checkpoints and each.answered][-1:],
            hidden=await hidden_calls(library.store, session, turns[at]),
            paged=paged,
            digest=digest[0] if digest else None,
            originals=await library.originals(session.tenant, [fold.ref for fold in paged.rows]),
            replacements=await library.replacements(session, [*digest, *paged.rows]),
            archived={fold.ref for fold in folds},
        )

    async def original(self, request: Request, id_: str, ref: str) -> Response:
        session = await self._session(id_)
        text = (await self._library.originals(session.tenant, [ref])).get(ref)
        if text is None:
            raise Missing(f"{ref} is not in the archive. {WHY_NOT_ARCHIVED}")
        if "download" in request.query_params:
            saved_as = f'attachment; filename="{ref.replace(":", "-")}.txt"'
            return Response(to_bytes(text), 200, {"content-disposition": saved_as}, "text/plain")
        lines = await asyncio.to_thread(split_lines, text)
        folds = [fold for fold in await self._library.folds(session) if fold.ref == ref]
        paged = _paged(request, lines, LINES_A_PAGE)
        return await page(
            "original", session=session, ref=ref, folds=folds, paged=paged, lines=len(lines)
        )

    async def archive(self, request: Request) -> Response:
        phrase, id_ = (request.query_params.get(name, "").strip() for name in ("q", "session"))
        only = await self._session(id_) if id_ else None
        start = Place(_number(request, "sessions", 0), _number(request, "folds", 0))
        return await page(
            "archive",
            phrase=phrase,
            only=only,
            stretch=await search(self._library, phrase, start, only),
            lines_a_page=LINES_A_PAGE,
            archive_is_on=self._settings.archive,
        )

    async def _session(self, id_: str) -> Session:
        if session := await self._library.session(id_):
            return session
        raise Missing("There is no such session. It may have expired, or been forgotten.")


def _paged[T](request: Request, rows: Sequence[T], size: int) -> Paged[T]:
    number = _number(request, "page", 1)
    skipped = (number - 1) * size
    if number > 1 and skipped >= len(rows):
        raise Missing("The list ends before this page.")
    return Paged(rows[skipped : skipped + size], number, skipped, len(rows) > skipped + size)


def _number(request: Request, name: str, least: int) -> int:
    text = request.query_params.get(name, str(least))
    if not re.fullmatch("[0-9]{1,7}", text) or int(text) < least:
        raise Missing(f"“{name}” must be a whole number from {least}.")
    return int(text)
