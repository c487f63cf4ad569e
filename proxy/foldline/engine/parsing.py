"""From a request's bytes to its history and the keys of its session."""

from dataclasses import dataclass

from foldline.dialects.base import Dialect, Request
from foldline.dialects.reply import MISSHAPEN
from foldline.dialects.wire import Unreadable, split
from foldline.engine.ports import Incoming
from foldline.history import fingerprint, to_bytes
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


def parse(incoming: Incoming, known: KnownItems, *, shadow: bool) -> Parsed:
    dialect, reading = incoming.dialect, Reading(known, incoming.tenant)
    # Plans made while only watching describe prompts that were never sent.
    watching = "watching" if shadow or incoming.switched_off else ""
    seed = fingerprint(*map(to_bytes, (incoming.tenant, dialect.name, incoming.label, watching)))
    try:
        request = dialect.parse(split(incoming.body), reading.read_all)
        keys = Keys(seed, request.history)
    except MISSHAPEN as error:
        raise Unreadable(type(error).__name__) from error
    return Parsed(dialect, request, keys, len(incoming.body), reading.new_bytes)
