"""One item of a history, decoded and counted once."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from blake3 import blake3

from foldline.history.nesting import is_too_deep
from foldline.history.tokens import count_tokens

# What chat templates spend on a message's role and delimiters.
FRAMING_TOKENS = 4
REFERENCE_DIGITS = 12
# No UTF-8 text holds this byte, so parts joined by it cannot run into each other.
SEPARATOR = b"\xff"


def to_bytes(text: str) -> bytes:
    """JavaScript agents cut strings in the middle of a surrogate pair; such text is kept as is."""
    return text.encode(errors="surrogatepass")


def fingerprint(*parts: bytes) -> bytes:
    return blake3(SEPARATOR.join(parts)).digest(16)


def reference(content: bytes) -> str:
    return f"fold:{fingerprint(content).hex()[:REFERENCE_DIGITS]}"


class Role(StrEnum):
    SYSTEM = "system"  # also whatever else must never be folded
    USER = "user"
    ASSISTANT = "assistant"
    RESULT = "result"


class Tool(NamedTuple):
    """A tool that foldline offers and answers itself."""

    name: str
    description: str
    parameters: Mapping[str, Any]


class Usage(NamedTuple):
    """What an endpoint reported for one request. `prompt` includes both kinds of cache tokens."""

    prompt: int = 0
    cached: int = 0
    cache_written: int = 0
    output: int = 0


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: str
    """As the model wrote them: usually a JSON object, but custom tools take any text."""

    @cached_property
    def parsed(self) -> dict[str, Any] | None:
        """The arguments, if they are a JSON object that is shallow enough to walk."""
        try:
            value = json.loads(self.arguments or "{}")
        except ValueError, RecursionError:
            return None
        return value if isinstance(value, dict) and not is_too_deep(value) else None

    @cached_property
    def signature(self) -> str:
        """The same for the same call, however an agent serialises it again."""
        arguments = self.arguments if self.parsed is None else self.parsed
        return f"{self.name} {json.dumps(arguments, sort_keys=True)}"


@dataclass(eq=False)
class Item:
    """The smallest piece of a history that can be kept, reworded or folded by itself.

    Items are shared between requests and threads: apart from what is cached, they never change.
    """

    role: Role
    text: str = ""
    calls: tuple[Call, ...] = ()
    reasoning: str = ""
    call_id: str = ""
    """Of a result: the call that it answers."""
    failed: bool = False
    """Of a result: the agent flagged it as an error."""
    attachment: bytes = b""
    """A fingerprint of what `text` leaves out and the model still reads, such as images."""
    hidden_tokens: int = 0
    """What the provider bills for attachments and for encrypted reasoning."""
    rigid: bool = False
    """Its text cannot be replaced: it is sent as it came, or folded with its step."""
    lasting: bool = False
    """Later steps depend on it, so no fold takes its step. That step's results may still shrink."""
    wire: bytes | None = field(default=None, repr=False)
    """Its bytes in the agent's dialect. For an item made here, the dialect fills them in."""
    source: Item | None = field(default=None, repr=False)
    """The item that this one rewords, or whose attachment it brings back."""
    _reworded: Item | None = field(default=None, init=False, repr=False)

    @property
    def content(self) -> str:
        """What recall returns for this item."""
        if not self.calls and not self.reasoning:
            return self.text
        calls = (f"{call.name} {call.arguments}" for call in self.calls)
        return "\n".join(filter(None, (self.reasoning, self.text, *calls)))

    @property
    def archived(self) -> bytes:
        """The bytes that its reference names."""
        content = to_bytes(self.content)
        return content + SEPARATOR + self.attachment if self.attachment else content

    @cached_property
    def ref(self) -> str:
        return reference(self.archived)

    @cached_property
    def digest(self) -> bytes:
        """Its identity in a session: blind to cache marks and to reasoning, which clients drop."""
        calls = (part for call in self.calls for part in (call.id, call.signature))
        parts = map(to_bytes, (self.role, self.call_id, self.text, *calls))
        return fingerprint(self.attachment, *parts)

    @cached_property
    def tokens(self) -> int:
        return count_tokens(self.content) + self.hidden_tokens + FRAMING_TOKENS

    def with_text(self, text: str, *, attachment: bool = True) -> Item:
        """This item with other text. Every turn asks for the same one, so the last is kept."""
        kept = self.attachment if attachment else b""
        last = self._reworded
        if last is None or last.text != text or last.attachment != kept:
            hidden_tokens = self.hidden_tokens if kept == self.attachment else 0
            # The source is a copy: a cycle would keep both alive until the collector came by.
            last = self._reworded = replace(
                self,
                text=text,
                attachment=kept,
                hidden_tokens=hidden_tokens,
                wire=None,
                source=self.source or replace(self),
            )
        return last
