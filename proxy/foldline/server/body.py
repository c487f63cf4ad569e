"""A request's body: collected and decompressed, within a limit."""

import gzip
import io
import zlib
from collections.abc import AsyncIterator
from compression import zstd

from starlette.types import Receive

from foldline.engine.limits import BODY, MB, read_past

LARGEST_BODY = BODY.most * MB


class AgentLeft(Exception):
    pass


async def chunks_of(receive: Receive) -> AsyncIterator[bytes]:
    while (message := await receive())["type"] == "http.request":
        yield message.get("body", b"")
        if not message.get("more_body"):
            return
    raise AgentLeft


async def read_body(receive: Receive) -> bytes:
    chunks, size = [], 0
    async for chunk in chunks_of(receive):
        chunks.append(chunk)
        size += len(chunk)
        if size > LARGEST_BODY:
            raise BODY.refusal()
    return b"".join(chunks)


def decompress(body: bytes, coding: str) -> bytes:
    """A body that will not decompress is returned as it is, for the endpoint to judge."""
    try:
        if coding == "zstd":
            plain = read_past(LARGEST_BODY, zstd.ZstdFile(io.BytesIO(body)))
        elif coding == "gzip":
            plain = read_past(LARGEST_BODY, gzip.GzipFile(fileobj=io.BytesIO(body)))
        elif coding == "deflate":
            plain = zlib.decompressobj().decompress(body, LARGEST_BODY + 1)
        else:
            return body
    except zstd.ZstdError, zlib.error, OSError, EOFError:
        return body
    if len(plain) > LARGEST_BODY:
        raise BODY.refusal()
    return plain
