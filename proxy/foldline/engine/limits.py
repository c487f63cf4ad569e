"""How large a request may be.

The limits bound the memory and time of one request. An ordinary turn pays next to nothing for
them: values are counted only in a body that has room for too many, and depth only in new items.
"""

from collections.abc import Iterator
from functools import cache, wraps
from io import BufferedIOBase, BytesIO
from itertools import accumulate
from typing import NamedTuple

from foldline.dialects.base import Reader
from foldline.engine.ports import Declined
from foldline.history import Item


class Limit(NamedTuple):
    most: int
    unit: str

    def __str__(self) -> str:
        return f"{self.most:,} {self.unit}"

    def share(self, amount: float) -> Share:
        """How much of this limit the amount takes. Raises Declined if that is more than all."""
        if amount > self.most:
            raise self.refusal()
        return Share(amount / self.most, self)

    def refusal(self) -> Declined:
        return Declined(413, f"foldline takes a request of at most {self}.")


class Share(NamedTuple):
    taken: float
    of: Limit


MB = 1 << 20
# Providers refuse bodies of 32 to 50 MB, but the agent's grows on while ours stays folded.
BODY = Limit(256, "MB")
# At one step every five seconds, an agent works for two days before it has so many.
ITEMS = Limit(100_000, "history items")
# Three times what that many items hold. Decoded, a value takes up to 100 bytes.
VALUES = Limit(3_000_000, "JSON values")
# Schemas and tool arguments reach about 30. Walking this many levels takes half of Python's stack.
DEPTH = Limit(256, "levels of nested JSON")
# The rest leaves room for the largest step, and for the agent's own compaction request.
NEAR = 0.8

_STRETCH = MB
_NOT_MARKS = bytes(set(range(256)) - set(b"[]{},"))
_STEPS = dict(zip(b"[]{},", (1, -1, 1, -1, 0), strict=True))


def read_past(most: int, file: BufferedIOBase) -> bytes:
    """All of a file, or enough to show that it holds more than `most` bytes.

    In blocks, since one read of that size reserves it at once, and up to three times over.
    """
    data = BytesIO()
    while data.tell() <= most and (block := file.read(MB)):
        data.write(block)
    return data.getvalue()


def share_of_bytes(body: bytes, rest: bytes, known_values: int) -> Share:
    """The limit that a body comes nearest to, as far as shows before it is split.

    Apart from this `rest`, it is known to hold no more than so many values.
    """
    size = BODY.share(len(body) / MB)
    near = NEAR * VALUES.most
    # A value takes two bytes at least, and marks in strings can only make the quick count too high.
    if len(body) < 2 * near or known_values + values_by(rest) < near:
        return size
    values = 0
    for marks in _structure(body):
        share = VALUES.share(values := values + values_by(marks))
    return max(size, share)


@cache
def shallow(read: Reader) -> Reader:
    """This reader, for pieces that are not nested too deep."""

    @wraps(read)
    def checked(wire: bytes) -> tuple[Item, ...]:
        if wire.count(b"[") + wire.count(b"{") > DEPTH.most:
            steps = map(_STEPS.__getitem__, b"".join(_structure(wire)))
            DEPTH.share(max(accumulate(steps), default=0))
        return read(wire)

    return checked


def values_by(marks: bytes) -> int:
    """Every value follows an opening bracket or a comma."""
    return marks.count(b",") + marks.count(b"[") + marks.count(b"{")


def _structure(json: bytes) -> Iterator[bytes]:
    """The brackets and commas outside strings, a stretch at a time to keep the memory small."""
    in_string, escape = False, b""
    for start in range(0, len(json), _STRETCH):
        text = (escape + json[start : start + _STRETCH]).replace(b"\\\\", b"")
        escape = b"\\" if text.endswith(b"\\") else b""
        parts = text.replace(b'\\"', b"").split(b'"')
        yield b"".join(parts[in_string::2]).translate(None, _NOT_MARKS)
        in_string ^= len(parts) % 2 == 0
