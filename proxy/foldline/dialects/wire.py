"""JSON as agents send it: split without being decoded, and joined again byte for byte."""

import json
import re
import secrets
from collections.abc import Iterable, Mapping
from typing import Any, cast

import msgspec
from msgspec import Raw

Json = dict[str, Any]

_ONE_LEVEL = msgspec.json.Decoder(
    dict[str, list[Raw] | dict[str, Raw] | str | int | float | bool | None]
)
# msgspec refuses half a surrogate pair, so such escapes cross it in disguise. The disguise is an
# escape too, so it is valid JSON whether or not the backslash was itself escaped.
_SURROGATE_ESCAPE = re.compile(rb"\\u(?=[dD][89a-fA-F][0-9a-fA-F]{2})")
_DISGUISE = rb"\b" + secrets.token_hex(12).encode()


class Unreadable(Exception):
    """Bytes that are not what the dialect describes. They are passed on as they came."""


def load(data: bytes | Raw) -> Any:
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:
        return json.loads(bytes(data))  # slower, and takes lone surrogates


def dump(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return json.dumps(value, separators=(",", ":"), default=load).encode()


def split(body: bytes) -> Json:
    """Read an object's fields, leaving the members of each array and object as `Raw` bytes."""
    try:
        return _ONE_LEVEL.decode(body)
    except msgspec.DecodeError:
        disguised = _SURROGATE_ESCAPE.sub(lambda _: _DISGUISE, body)
        return cast("Json", _revealed(_ONE_LEVEL.decode(disguised)))


def _revealed(value: Any) -> Any:
    if isinstance(value, Raw):
        return Raw(bytes(value).replace(_DISGUISE, b"\\u"))
    if isinstance(value, list):
        return [_revealed(member) for member in value]
    if isinstance(value, dict):
        return {_revealed(key): _revealed(member) for key, member in value.items()}
    return load(_revealed(Raw(dump(value))))


def whole(value: Any) -> Any:
    """A field from `split`, decoded all the way down."""
    return load(dump(value)) if isinstance(value, list | dict) else value


def rejoined(pieces: Iterable[str]) -> str:
    """Streamed text. Some servers end a piece in the middle of a surrogate pair."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def array(members: Iterable[bytes]) -> Raw:
    return Raw(b"[%b]" % b",".join(members))


def join(fields: Mapping[str, Any]) -> bytes:
    """The inverse of `split`."""
    try:
        return msgspec.json.encode(fields)
    except UnicodeEncodeError:
        return b"{%b}" % b",".join(dump(key) + b":" + dump(fields[key]) for key in fields)
