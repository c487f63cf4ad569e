"""Content as all three dialects have it: a string, or a list of text and media parts."""

from typing import Any, NamedTuple

from foldline.dialects.wire import Json, dump
from foldline.history import Item, Role, fingerprint

TEXT_TYPES = frozenset({"text", "input_text", "output_text"})
CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")
# Providers scale an image down before they bill it, to about this at most.
IMAGE_TOKENS = 1600
# Documents and sound are billed by page and second; this is a low guess that calibration corrects.
BYTES_PER_MEDIA_TOKEN = 100


class Content(NamedTuple):
    text: str
    attachment: bytes = b""
    media_tokens: int = 0


def read_content(content: str | list[Json] | None) -> Content:
    if content is None or isinstance(content, str):
        return Content(content or "")
    text = "\n".join([part["text"] for part in content if is_text(part)])
    media = [(part, dump(unmarked(part))) for part in content if not is_text(part)]
    if not media:
        return Content(text)
    tokens = sum(_media_tokens(part, len(wire)) for part, wire in media)
    return Content(text, fingerprint(*(wire for _, wire in media)), tokens)


def reworded(content: Any, item: Item, text_type: str = "text") -> str | list[Json]:
    """The content of `item`, given that of its source: media and cache marks stay with it."""
    if not isinstance(content, list):
        return item.text
    marks = {key: part[key] for part in content for key in CACHE_MARKS if key in part}
    media = [unmarked(part) for part in content if item.attachment and not is_text(part)]
    parts = [{"type": text_type, "text": item.text}, *media]
    parts[-1] |= marks
    return parts


def definition(wire: bytes, name: str, tool: Json) -> Item:
    """An entry of the tool catalogue, in the form that `Request.tools` takes."""
    return Item(Role.SYSTEM, dump(unmarked(tool)).decode(), call_id=name, wire=wire)


def is_text(part: Json) -> bool:
    return part.get("type") in TEXT_TYPES


def unmarked(part: Json) -> Json:
    return {key: value for key, value in part.items() if key not in CACHE_MARKS}


def _media_tokens(part: Json, size: int) -> int:
    return IMAGE_TOKENS if "image" in part.get("type", "") else size // BYTES_PER_MEDIA_TOKEN
