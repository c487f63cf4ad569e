"""Both ends of the proxy under test, on bare sockets so that they cost little themselves."""

import asyncio
import re
from collections import deque
from contextlib import asynccontextmanager, suppress
from time import perf_counter

from bench.runs import SOME_TOKENS

LAST_CHUNK = b"0\r\n\r\n"
BUFFER = 1 << 25
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def head(stream):
    kind = b"text/event-stream" if stream else b"application/json"
    return b"HTTP/1.1 200 OK\r\ncontent-type: %b\r\ntransfer-encoding: chunked\r\n\r\n" % kind


class Endpoint:
    """Answers each request with the next of `replies`, which gets the writer."""

    def __init__(self):
        self.replies = deque()
        self.body, self.arrived, self.answered = b"", 0.0, deque(maxlen=2)

    def expect(self, run, reply=None):
        frames = b"".join(run.frames(reply))

        async def answer(writer):
            usage = frames.replace(b"%d" % SOME_TOKENS, b"%d" % (len(self.body) // 5))
            writer.write(head(run.stream) + chunk(usage) + LAST_CHUNK)

        self.replies.append(answer)

    @asynccontextmanager
    async def serving(self):
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0, limit=BUFFER, backlog=4096)
        self.port = server.sockets[0].getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"
        yield self
        server.close()

    async def _serve(self, reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while True:
                length = _LENGTH.search(await reader.readuntil(b"\r\n\r\n"))
                if not length:  # a question about the model's window
                    writer.write(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n")
                    continue
                self.body = await reader.readexactly(int(length[1]))
                self.arrived = perf_counter()
                await self.replies.popleft()(writer)
                self.answered.append(perf_counter())
        writer.close()


class Client:
    """One kept-alive connection."""

    @classmethod
    async def to(cls, port):
        client = cls()
        client.reader, client.writer = await asyncio.open_connection(
            "127.0.0.1", port, limit=BUFFER
        )
        return client

    def request(self, run, **headers):
        body = run.body()
        fields = {"host": "127.0.0.1", "content-type": "application/json", **run.headers, **headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        return (
            f"POST {run.path} HTTP/1.1\r\n{lines}content-length: {len(body)}\r\n\r\n".encode()
            + body
        )

    async def post(self, request, on_data=None):
        """How many milliseconds the response took to its end."""
        began = perf_counter()
        self.writer.write(request)
        response = await self.reader.readuntil(b"\r\n\r\n")
        if not response.startswith(b"HTTP/1.1 200"):
            raise ConnectionError(response + await self.reader.read(500))
        if length := _LENGTH.search(response):
            await self.reader.readexactly(int(length[1]))
        else:
            tail = b""
            while not tail.endswith(LAST_CHUNK):
                if not (data := await self.reader.read(BUFFER)):
                    raise ConnectionError("the response broke off")
                tail = tail[-len(LAST_CHUNK) :] + data
                if on_data:
                    on_data(data)
        return (perf_counter() - began) * 1e3

    def close(self):
        self.writer.close()
