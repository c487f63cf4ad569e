"""What a test can tell the endpoint to answer."""

import json
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Call:
    name: str
    arguments: dict | str = field(default_factory=dict)  # a string is sent as it is
    id: str | None = None  # a fresh one, unless given
    custom: bool = False  # in Responses, a custom_tool_call

    @property
    def text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


class Gate:
    """Holds a reply at one place until the test opens it."""

    def __init__(self, after=0):
        self.after = after
        self.reached = threading.Event()
        self.opened = threading.Event()

    def wait(self, timeout=10):
        assert self.reached.wait(timeout), "no reply reached the gate"

    def open(self):
        self.opened.set()


@dataclass
class Reply:
    text: str = ""
    thinking: str | None = None
    calls: list[Call] = field(default_factory=list)
    cut_short: bool = False  # stopped by the output limit
    prompt_tokens: int | None = None  # reported in place of the true count
    headers: dict = field(default_factory=dict)
    edit: Callable | None = None
    gate: Gate | None = None
    reset_after: int | str | None = None
    end_after: int | str | None = None
    chunk: int | Callable | None = None


@dataclass
class Raw:
    """An answer given as it is: bytes, text, or anything else as JSON."""

    status: int
    body: object = b""
    headers: dict = field(default_factory=dict)


def reply(text="", *, calls=(), **options):
    """A reply with several parts. `calls` takes `Call(...)` and `call(...)` alike."""
    flat = [one for each in calls for one in (each.calls if isinstance(each, Reply) else [each])]
    return Reply(text, calls=flat, **options)


def say(text, **options):
    return reply(text, **options)


def call(name, /, **arguments):
    return Reply(calls=[Call(name, arguments)])


def refuse(status, body=b"", headers=None):
    return Raw(status, body, headers or {})


def deltas(text):
    """The pieces in which a text is streamed: a word each."""
    return re.findall(r"\s*\S+|\s+", text)
