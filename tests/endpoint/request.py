"""A request as it arrived, and a view of it that is the same in every dialect."""

import hashlib
import json
import threading
from dataclasses import dataclass, field

import httpx

MEDIA_TOKENS = 800  # an image or a document, whatever its size in base64


class Invalid(Exception):
    """The request breaks a rule of its API."""


@dataclass
class Part:
    """One piece of a prompt.

    Its kind is tool (a definition), system, user, assistant, thinking, call, result or other.
    """

    kind: str
    text: str
    name: str = ""  # of the tool, in a definition, a call or a result
    id: str = ""  # of the call, in a call or a result
    media: int = 0
    marked: bool = False  # by cache_control

    @property
    def arguments(self):
        return json.loads(self.text)

    def after(self, prefix):
        """The digest of a prompt that goes on from the digest `prefix` with this part."""
        return digest(prefix, self.kind, self.text, self.name, self.id, self.media)


@dataclass
class Request:
    method: str
    path: str
    query: str
    headers: httpx.Headers
    raw: bytes = field(repr=False)
    json: object = field(default=None, repr=False)
    dialect: str | None = None
    parts: list[Part] = field(default_factory=list, repr=False)
    tokens: int = 0
    cached: int = 0  # tokens read from the prompt cache
    written: int = 0  # tokens written to it, in Messages
    dropped: list[str] = field(default_factory=list)  # thinking blocks that drop_block removed
    status: int | None = None
    error: str | None = None  # the rule that it broke
    overflow: bool = False
    reply: object = field(default=None, repr=False)
    hung_up: threading.Event = field(default_factory=threading.Event, repr=False)

    def of(self, *kinds):
        return [part for part in self.parts if part.kind in kinds]

    @property
    def stream(self):
        return bool(self.json.get("stream"))

    @property
    def text(self):
        """All that the model reads, but for the definitions of tools."""
        return "\n".join(part.text for part in self.parts if part.kind != "tool")

    @property
    def tools(self):
        return [part.name for part in self.of("tool")]

    @property
    def orders(self):
        return [part.text for part in self.of("system", "user")]

    @property
    def calls(self):
        return self.of("call")

    @property
    def results(self):
        return self.of("result")

    def extends(self, earlier):
        """Whether this prompt starts with the whole of an earlier one."""
        return prefixes(earlier.parts)[-1] in prefixes(self.parts)


def digest(*values):
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:24]


def prefixes(parts):
    """The digest of each prefix of a prompt, from the empty one to the whole."""
    digests = [""]
    for part in parts:
        digests.append(part.after(digests[-1]))
    return digests


def content_part(kind, content, **fields):
    """A part from content in any of the APIs: nothing, a string, or a list of blocks."""
    if content is None or isinstance(content, str):
        return Part(kind, content or "", **fields)
    texts = [block["text"] for block in content if "text" in block]
    return Part(kind, "\n".join(texts), media=len(content) - len(texts), **fields)


def opaque_part(kind, value, name=""):
    bare = {key: each for key, each in value.items() if key != "cache_control"}
    return Part(
        kind, json.dumps(bare, sort_keys=True), name, marked=bool(value.get("cache_control"))
    )


def require(condition, message):
    if not condition:
        raise Invalid(message)
