"""From a request's bytes to its history and the keys of its session."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Raw

from foldline.dialects.base import Dialect, Reader, Request
from foldline.dialects.reply import MISSHAPEN
from foldline.dialects.wire import Json, Unreadable, split
from foldline.engine.limits import DEPTH, ITEMS, Share, shallow, share_of_bytes
from foldline.engine.ports import Declined, Incoming
from foldline.history import Item, fingerprint, to_bytes
from foldline.session.items import KnownItems, Reading
from foldline.session.keys import Keys


@dataclass(frozen=True)
class Parsed:
    dialect: Dialect
    request: Request
    keys: Keys
    size: int
    new_bytes: int
    """Of the body, those that this process had not seen."""
    nearest_limit: Share


def parse(incoming: Incoming, known: KnownItems, *, shadow: bool) -> Parsed:
    dialect, reading = incoming.dialect, Reading(known, incoming.tenant)
    # Plans made while only watching describe prompts that were never sent.
    watching = "watching" if shadow or incoming.switched_off else ""
    seed = fingerprint(*map(to_bytes, (incoming.tenant, dialect.name, incoming.label, watching)))

    def read_all(pieces: Sequence[Raw | bytes], read: Reader) -> list[Item]:
        ITEMS.share(len(pieces))
        return reading.read_all(pieces, shallow(read))

    try:
        share = share_of_bytes(incoming.body)
        request = dialect.parse(_split(incoming.body), read_all)
        share = max(share, ITEMS.share(len(request.history)))
        keys = Keys(seed, request.history)
    except Declined as declined:
        if watching:  # then foldline refuses nothing
            raise Unreadable(declined.message) from None
        raise
    except MISSHAPEN as error:
        raise Unreadable(type(error).__name__) from error
    return Parsed(dialect, request, keys, len(incoming.body), reading.new_bytes, share)


def _split(body: bytes) -> Json:
    try:
        return split(body)
    except RecursionError:
        raise DEPTH.refusal() from None
