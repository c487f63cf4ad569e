"""Content as all three dialects have it: a string, or a list of text and media parts."""

from typing import Any, NamedTuple

from foldline.dialects.element import Element
from foldline.dialects.wire import Json, dump
from foldline.history import Item, Role, count_tokens, fingerprint

TEXT_TYPES = frozenset({"text", "input_text", "output_text"})
CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")
# Providers scale an image down before they bill it, to about this at most.
IMAGE_TOKENS = 1600
# Documents and sound are billed by page and second; this is a low guess that calibration corrects.
CHARS_PER_MEDIA_TOKEN = 100
# Encrypted text is base64 (4 characters for 3 bytes, 4 bytes a token) inside an envelope.
CHARS_PER_SEALED_TOKEN = 5
SEAL_CHARS = 400
# Text this long without a space or a line break is encoded data.
ENCODED_CHARS = 1000


class Content(NamedTuple):
    text: str
    attachment: bytes = b""
    media_tokens: int = 0


class Legible(NamedTuple):
    text: str
    hidden_tokens: int


def read_content(content: str | list[Json] | None, between: str = "\n") -> Content:
    if content is None or isinstance(content, str):
        return Content(content or "")
    text = between.join([part["text"] for part in content if is_text(part)])
    media = media_of(content)
    if not media:
        return Content(text)
    return Content(text, fingerprint(*map(dump, media)), sum(map(_media_tokens, media)))


def reworded(content: Any, item: Item, text_type: str = "text") -> str | list[Json]:
    """The content of `item`, given that of its source. Only a rewording inherits cache marks."""
    if not isinstance(content, list):
        return item.text
    parts = [{"type": text_type, "text": item.text}] if item.text else []
    parts += media_of(content) if item.attachment else ()
    if parts and isinstance(item, Element):
        parts[-1] |= {key: part[key] for part in content for key in CACHE_MARKS if part.get(key)}
    return parts or ""


def definition(wire: bytes, name: str, tool: Json) -> Item:
    """An entry of the tool catalogue, in the form that `Request.tools` takes."""
    return Item(Role.SYSTEM, dump(unmarked(tool)).decode(), call_id=name, wire=wire)


def legible(part: Json) -> Legible:
    """A part of any type as JSON text. What is encoded or encrypted is left out, and priced."""
    hidden_tokens = 0

    def shown(value: object, key: str = "") -> object:
        nonlocal hidden_tokens
        if isinstance(value, dict):
            return {name: shown(member, name) for name, member in value.items()}
        if isinstance(value, list):
            return [shown(member, key) for member in value]
        if isinstance(value, str) and key.startswith("encrypted"):
            hidden_tokens += sealed_tokens(value)
        elif isinstance(value, str) and _is_encoded(value):
            hidden_tokens += len(value) // CHARS_PER_MEDIA_TOKEN
        else:
            return value
        return None

    text = dump(shown(unmarked(part))).decode()
    return Legible(text, hidden_tokens)


def sealed_tokens(sealed: str, summary: str = "") -> int:
    """What encrypted reasoning costs beyond its summary, which is counted as text."""
    return max(0, len(sealed) - SEAL_CHARS - len(summary)) // CHARS_PER_SEALED_TOKEN


def is_text(part: Json) -> bool:
    return part.get("type") in TEXT_TYPES


def media_of(parts: list[Json]) -> list[Json]:
    return [unmarked(part) for part in parts if not is_text(part)]


def unmarked(part: Json) -> Json:
    return {key: value for key, value in part.items() if key not in CACHE_MARKS}


def _is_encoded(text: str) -> bool:
    return len(text) > ENCODED_CHARS and text.isascii() and " " not in text and "\n" not in text


def _media_tokens(part: Json) -> int:
    if "image" in part.get("type", "") or "image_url" in part:
        return IMAGE_TOKENS
    text, hidden_tokens = legible(part)
    return count_tokens(text) + hidden_tokens
