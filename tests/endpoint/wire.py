"""HTTP/1.1 on a real socket, with the faults that a reply asks for."""

import contextlib
import json
import select
import socket
import struct
import threading
from compression import zstd
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

import httpx

from .request import Request
from .script import Raw

POLL_SECONDS = 0.01


class Listener(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 512

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer = answer
        self.connections = set()
        self.failures = []
        threading.Thread(target=self.serve_forever, args=[POLL_SECONDS], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        if self.failures:
            raise self.failures.pop(0)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with contextlib.suppress(OSError):
            super().handle()
        self.server.connections.discard(self.connection)

    def log_message(self, *_):
        pass

    def exchange(self):
        request = self.read_request()
        try:
            answer, reply = self.server.answer(request)
        except Exception as failure:
            self.server.failures.append(failure)
            self.send_whole(Raw(400, {"error": {"message": f"The script failed: {failure!r}"}}), {})
            return
        request.status = answer.status if isinstance(answer, Raw) else 200
        try:
            if isinstance(answer, Raw):
                self.send_unstreamed(answer, reply)
            else:
                self.send_stream([frame(event) for event in answer], reply)
        except OSError:
            request.hung_up.set()
            self.close_connection = True

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = exchange

    def read_request(self):
        path, _, query = self.path.partition("?")
        headers = httpx.Headers(self.headers.items(), encoding="latin-1")
        request = Request(self.command, path, query, headers, self.read_body())
        plain = request.raw
        with contextlib.suppress(ValueError, RecursionError, zstd.ZstdError):
            if headers.get("content-encoding") == "zstd":
                plain = zstd.decompress(plain)
            request.json = json.loads(plain)
        return request

    def read_body(self):
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def send_head(self, status, *headers):
        self.send_response(status)
        merged = {name.lower(): value for each in headers for name, value in each.items()}
        for name, value in merged.items():
            self.send_header(name, value)
        self.end_headers()

    def send_whole(self, raw, headers):
        body = raw.body if isinstance(raw.body, bytes | str) else json.dumps(raw.body)
        body = body.encode() if isinstance(body, str) else body
        own = {"content-type": "application/json", "content-length": len(body)}
        self.send_head(raw.status, own, raw.headers, headers)
        if self.command != "HEAD":
            self.wfile.write(body)

    def send_unstreamed(self, raw, reply):
        if reply.gate:
            self.hold(reply.gate)
        if reply.reset_after is None:
            self.send_whole(raw, reply.headers)
        else:
            self.reset()

    def send_stream(self, frames, reply):
        hold = place(reply.gate and reply.gate.after, frames)
        reset = place(reply.reset_after, frames)
        frames = frames[: place(reply.end_after, frames)]
        for sent, data in enumerate([*frames, None]):
            if sent == hold:
                self.hold(reply.gate)
            if sent == reset:
                self.reset()
                return
            if sent == 0:
                own = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
                self.send_head(200, own, reply.headers)
            for piece in [b""] if data is None else filter(None, pieces(data, reply.chunk)):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    def hold(self, gate):
        gate.reached.set()
        watcher = select.poll()
        watcher.register(self.connection, select.POLLIN)
        while not gate.opened.wait(POLL_SECONDS):
            if watcher.poll(0) and not self.connection.recv(1, socket.MSG_PEEK):
                raise ConnectionResetError

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()
        self.close_connection = True


def frame(event):
    """An event as SSE. Bytes are taken to be framed already."""
    if isinstance(event, bytes):
        return event
    name = f"event: {event['type']}\n" if "type" in event else ""
    data = json.dumps(event, ensure_ascii=False, separators=(",", ":"))
    return f"{name}data: {data}\n\n".encode(errors="backslashreplace")


def place(after, frames):
    """The number of events that come before a place in a stream."""
    if not isinstance(after, str):
        return after
    return next(sent for sent, data in enumerate(frames, 1) if after.encode() in data)


def pieces(data, chunk):
    if callable(chunk):
        return chunk(data)
    size = chunk or len(data)
    return [data[start : start + size] for start in range(0, len(data), size)]
