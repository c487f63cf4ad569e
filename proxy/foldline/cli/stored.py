"""`foldline sessions`, `recall` and `forget`. They read the store, and need no running proxy."""

import asyncio
import json
import os
import re
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

from typer import Argument, Exit, Option

from foldline.cli import options
from foldline.history import to_bytes
from foldline.history.item import REFERENCE_DIGITS
from foldline.legible import legible
from foldline.settings import load_settings

if TYPE_CHECKING:
    from foldline.session.journal import Session
    from foldline.session.library import Account, Library

FAILED, MISUSED = 1, 2
SESSION = "A session's id, or the name that its agent gave it."
# A search prints a line number after each, which is easily pasted along.
_REFERENCE = re.compile(rf"(?:fold:)?([0-9a-f]{{{REFERENCE_DIGITS}}})(?::[0-9]*)*")


def sessions(
    session: Annotated[str | None, Argument(help=SESSION, show_default=False)] = None,
    limit: Annotated[int, Option(min=1, max=1 << 31, metavar="N", help="List so many.")] = 50,
    as_json: Annotated[bool, Option("--json", help="Print a JSON object a line.")] = False,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """List the latest sessions, or the turns of one."""
    from foldline.cli import listing

    async def read(library: Library) -> list[Account]:
        found = await (_named(library, session) if session else library.sessions(0, limit))
        return [await library.account(each) for each in found]

    accounts = _in_store(read, store, config)
    if as_json:
        for account in accounts:
            print(json.dumps(listing.as_plain(account, with_turns=bool(session))))
    elif session:
        for account in accounts:
            listing.print_turns(account)
    elif accounts:
        listing.print_sessions(accounts)
    else:
        print("There are no sessions in this store.")


def recall(
    ref: Annotated[str | None, Argument(help="Such as fold:0123456789ab.")] = None,
    search: Annotated[str | None, options.text("TEXT", "List the originals with this.")] = None,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Print the original that a reference names, or search for one."""
    if search and not ref:
        if not _in_store(lambda library: _print_hits(library, search), store, config):
            _stop("nothing in the archive contains that text", FAILED)
        return
    digits = _REFERENCE.fullmatch((ref or "").strip().lower())
    if search or not digits:
        _stop("give either a reference, such as fold:0123456789ab, or --search", MISUSED)
    ref = f"fold:{digits[1]}"
    text = _in_store(lambda library: library.original(ref), store, config)
    if text is None:
        from foldline.session.library import WHY_NOT_ARCHIVED

        _stop(f"{ref} is not in the archive. {WHY_NOT_ARCHIVED}", FAILED)
    if sys.stdout.isatty():
        print(legible(text).removesuffix("\n"))
    else:
        sys.stdout.buffer.write(to_bytes(text))
        sys.stdout.buffer.flush()


def forget(
    session: Annotated[str | None, Argument(help=SESSION, show_default=False)] = None,
    everything: Annotated[bool, Option("--all", help="Forget all that is stored.")] = False,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Erase a session, or everything, from the store."""
    if bool(session) == everything:
        _stop("give either a session, as `foldline sessions` lists them, or --all", MISUSED)

    async def erase(library: Library) -> str:
        from foldline.session import forgetting

        if not session:
            await library.store.clear()
            return "Forgot everything."
        found = await _named(library, session)
        originals, shared = await forgetting.forget(library, found)
        kept = f" Other sessions folded {shared:,} more, which stay." if shared else ""
        return f"Forgot {', '.join([s.id for s in found])}; originals erased: {originals:,}.{kept}"

    print(_in_store(erase, store, config))


def _in_store[T](
    work: Callable[[Library], Awaitable[T]], store: str | None, config: Path | None
) -> T:
    from foldline.engine.shared import store_for
    from foldline.session.library import Library
    from foldline_storage import StoreError

    settings = load_settings(config, store=store)
    opened = store_for(settings)
    # Using a file would create it, and a mistyped path would then look like an empty store.
    if "://" not in settings.store and not os.path.exists(os.path.expanduser(settings.store)):
        _stop(f"there is no store at {settings.store} yet; name another with --store", FAILED)

    async def run() -> T:
        try:
            return await work(Library(opened))
        finally:
            await opened.close()

    try:
        return asyncio.run(run())
    except StoreError as error:
        _stop(str(error), FAILED)


async def _named(library: Library, name: str) -> list[Session]:
    """Sub-agents share their parent's name, so a name may stand for several sessions."""
    found = [session for session in await library.sessions() if name in (session.id, session.label)]
    return found or _stop(f"there is no session {name}; `foldline sessions` lists them", FAILED)


async def _print_hits(library: Library, phrase: str) -> bool:
    from foldline.session.search import Place, search

    place: Place | None = Place()
    found = False
    while place:
        stretch = await search(library, phrase, place, None)
        for hit in stretch.hits:
            text = hit.before + hit.match + hit.after
            print(legible(f"{hit.session.id} {hit.fold.ref}:{hit.line}: {text}"))
        found, place = found or bool(stretch.hits), stretch.rest
    return found


def _stop(reason: str, status: int) -> NoReturn:
    print(legible(f"foldline: {reason}"), file=sys.stderr)
    raise Exit(status)
