"""From a request's bytes to its history and the keys of its session."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from msgspec import Raw

from foldline.dialects.base import Dialect, Reader, Request
from foldline.dialects.reply import MISSHAPEN
from foldline.dialects.wire import Json, Unreadable, split
from foldline.engine.limits import DEPTH, ITEMS, Share, shallow, share_of_bytes
from foldline.engine.offload import offload
from foldline.engine.openings import Shortcut
from foldline.engine.ports import Declined, Incoming
from foldline.history import Item, Outline, fingerprint, to_bytes
from foldline.session.items import STAND_IN, KnownItems, Reading
from foldline.session.keys import Keys

# Hashing so many bytes, or decoding so many, takes 5 to 10 ms, which other streams would feel.
HEAVY_BODY, HEAVY_UNKNOWN = 32 << 20, 512 << 10


@dataclass(frozen=True)
class Parsed:
    dialect: Dialect
    request: Request
    keys: Keys
    size: int
    new_bytes: int
    """Of the body, those that this process had not seen."""
    nearest_limit: Share


async def parse(incoming: Incoming, known: KnownItems, *, shadow: bool) -> Parsed:
    # Plans made while only watching describe prompts that were never sent.
    watching = "watching" if shadow or incoming.switched_off else ""
    body, name = incoming.body, incoming.dialect.name
    seed = fingerprint(*map(to_bytes, (incoming.tenant, name, incoming.label, watching)))
    look_up = partial(Shortcut, body, known, f"{incoming.tenant} {name}")
    shortcut = await offload(look_up, heavy=len(body) > HEAVY_BODY)
    try:
        heavy = shortcut.unknown_bytes > HEAVY_UNKNOWN or len(body) > HEAVY_BODY
        return await offload(partial(_parse, incoming, shortcut, known, seed), heavy=heavy)
    except Declined as declined:
        if watching:  # then foldline refuses nothing
            raise Unreadable(declined.message) from None
        raise
    except MISSHAPEN as error:
        raise Unreadable(type(error).__name__) from error


def _parse(incoming: Incoming, shortcut: Shortcut, known: KnownItems, seed: bytes) -> Parsed:
    dialect, opening, rest = incoming.dialect, shortcut.opening, shortcut.rest()
    share = share_of_bytes(incoming.body, rest, opening.values)
    fields = _split(rest)
    elements = fields.get(dialect.history_field)
    elements = elements if isinstance(elements, list) else []
    if opening and elements[:1] != [Raw(STAND_IN)]:  # another field held the same bytes
        shortcut.give_up()
        return _parse(incoming, shortcut, known, seed)
    reading = Reading(known, incoming.tenant, opening)

    def read_all(pieces: Sequence[Raw | bytes], read: Reader = dialect.read) -> list[Item]:
        ITEMS.share(len(pieces))
        return reading.read_all(pieces, shallow(read))

    request = dialect.parse(fields, read_all, opening.outline.history if opening.outline else ())
    share = max(share, ITEMS.share(len(request.history)))
    keys = Keys(seed, Outline(request.history, opening.outline), request.instructions)
    shortcut.extend(rest, elements, request.history, read_all)
    return Parsed(dialect, request, keys, len(incoming.body), reading.new_bytes, share)


def _split(body: bytes) -> Json:
    try:
        return split(body)
    except RecursionError:
        raise DEPTH.refusal() from None
