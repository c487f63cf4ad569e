"""`foldline_recall`: how the model asks for what was folded."""

import json
import re
from contextlib import suppress
from typing import Any

from msgspec import Struct

from foldline.history import Call, Tool
from foldline.history.item import REFERENCE_DIGITS

RECALL = Tool(
    "foldline_recall",
    "Read back, exactly, text that was folded out of this conversation: `count` lines of a "
    "fold:… `ref` from `line`, or the lines that contain `search`. Use it instead of redoing a "
    "call or guessing.",
    {
        "type": "object",
        "properties": {
            "ref": {"type": "string"},
            "line": {"type": "integer"},
            "count": {"type": "integer"},
            "search": {"type": "string"},
        },
    },
)
USAGE = (
    'Give a "ref" such as fold:0123456789ab, with whole numbers "line" and "count", or "search".'
)
LONGEST_SEARCH = 512

_REFERENCE = re.compile(rf"[0-9a-f]{{{REFERENCE_DIGITS}}}")
_PLAIN_REQUEST = re.compile(rf"[\s`]*+{RECALL.name}(.*)", re.DOTALL)


class BadArguments(ValueError):
    """Its message tells the model how to ask."""


class Lookup(Struct, frozen=True, omit_defaults=True):
    """A question whose answer follows from the history, so that a plan need not hold the text."""

    tokens: int
    """How large the answer may be."""
    ref: str = ""
    line: int = 1
    count: int = 0
    search: str = ""


def lookup_of(call: Call, tokens: int) -> Lookup:
    given = call.parsed or {}
    ref, search = str(given.get("ref") or ""), str(given.get("search") or "")
    digits = _REFERENCE.search(ref.lower())
    if not digits and not search.strip():
        raise BadArguments(USAGE)
    if len(search) > LONGEST_SEARCH:
        raise BadArguments(f"Search for at most {LONGEST_SEARCH} characters.")
    return Lookup(
        tokens,
        ref=f"fold:{digits[0]}" if digits else "",
        line=_number(given.get("line")) or 1,
        count=_number(given.get("count")),
        search=search.strip().encode(errors="replace").decode(),
    )


def _number(value: Any) -> int:
    try:
        return min(max(int(value or 0), 0), 1 << 31)
    except TypeError, ValueError, OverflowError:
        raise BadArguments(USAGE) from None


def plain_request(text: str) -> Call | None:
    """The call that a model without tools means by `foldline_recall {"ref": …}`."""
    found = _PLAIN_REQUEST.match(text)
    if not found:
        return None
    arguments = found[1]
    with suppress(ValueError, RecursionError):
        return Call("", RECALL.name, json.dumps(_first_object(arguments)))
    return Call("", RECALL.name, json.dumps({"ref": arguments}))


def _first_object(text: str) -> object:
    return json.JSONDecoder().raw_decode(text, text.index("{"))[0]
