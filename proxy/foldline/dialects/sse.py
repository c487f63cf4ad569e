"""Server-sent events, split as bytes: text splitters also cut at U+2028, which JSON may hold."""

from foldline.dialects.wire import Unreadable

# A final event restates the whole reply, with any images that it generated.
LARGEST_EVENT = 64 << 20


class Frames:
    """Collects a stream's bytes and gives out each event once it is complete."""

    def __init__(self) -> None:
        self._open = bytearray()
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """The events that this chunk completes, without the blank line that ends each."""
        if self._after_cr or b"\r" in chunk:
            chunk = self._with_plain_newlines(chunk)
        if self._open:
            self._open += chunk
            if self._open.find(b"\n\n", -len(chunk) - 1) < 0:
                if len(self._open) > LARGEST_EVENT:
                    raise Unreadable(f"an event is larger than {LARGEST_EVENT >> 20} MB")
                return []
            chunk = bytes(self._open)
        *frames, rest = chunk.split(b"\n\n")
        self._open[:] = rest
        return frames

    def _with_plain_newlines(self, chunk: bytes) -> bytes:
        rest = chunk.removeprefix(b"\n") if self._after_cr else chunk
        if chunk:
            self._after_cr = chunk.endswith(b"\r")
        return rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def close(self) -> list[bytes]:
        """The last event of a stream that ended without a blank line."""
        rest = bytes(self._open).strip(b"\n")
        self._open.clear()
        return [rest] if rest else []


def data_of(frame: bytes) -> bytes:
    before, _, last = frame.rpartition(b"\n")
    if last.startswith(b"data: ") and b"data:" not in before:
        return last[6:]
    lines = frame.split(b"\n")
    return b"\n".join(line[5:].removeprefix(b" ") for line in lines if line.startswith(b"data:"))


def frame_of(data: bytes, name: str = "") -> bytes:
    return b"event: %b\ndata: %b" % (name.encode(), data) if name else b"data: " + data
