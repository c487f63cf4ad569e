"""The lines of a digest: what was called, how it ended, and where the whole of it is."""

import json
import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from foldline.compact.bounds import code_in
from foldline.compact.calls import (
    REPLACED_KEYS,
    Purpose,
    brief,
    opening,
    path_of,
    purpose_of,
    strings_in,
)
from foldline.history import Call, Item, Step, split_lines

# Nearly all one-line commands and batches of queries are shorter.
CALL_CHARS = 300
# Enough to tell success from failure.
OUTCOME_CHARS = 40
GAP = "[…]"

_LINE_NUMBER = re.compile(r"\n *+\d++[→\t]")


class Kind(Enum):
    SCRIPT = auto()
    WRITTEN = auto()
    FILE = auto()
    FOUND = auto()
    OUTPUT = auto()
    PROSE = auto()


class Text(NamedTuple):
    kind: Kind
    text: str
    tokens_per_char: float

    @property
    def is_code(self) -> bool:
        return self.kind in (Kind.FILE, Kind.WRITTEN, Kind.SCRIPT)


class Entry(NamedTuple):
    age: int
    """In steps."""
    heading: str
    arguments: str
    """Those that the heading shows, one a line."""
    texts: list[Text]
    path: str = ""
    replaced: tuple[str, ...] = ()
    """What the call took out of that file."""
    is_search: bool = False


def entries_of(history: Sequence[Item], step: Step, age: int) -> list[Entry]:
    replies = history[step.start : step.middle]
    results = {id(call): history[position] for call, position in step.pairs(history)}
    entries = [
        _call(age, call, reply, results.get(id(call))) for reply in replies for call in reply.calls
    ]
    reply = max(replies, key=lambda item: len(item.text))
    observations = history[step.middle : step.end]
    prose = reply.text
    if not entries and observations and (code := code_in(prose)):
        command = code[-1].partition("\n")[2].removesuffix("```").strip()
        call = Call("", "$", json.dumps({"command": command}))
        entries, prose = [_call(age, call, reply, observations[0])], prose.replace(code[-1], "")
    if not entries:
        return [_remark(age, reply, observations)]
    if len(prose) > CALL_CHARS:
        entries[0].texts.insert(0, _text(Kind.PROSE, prose, reply))
    return entries


def _remark(age: int, reply: Item, observations: Sequence[Item]) -> Entry:
    heading = f'reply "{opening(reply.text, OUTCOME_CHARS)}" {reply.ref}'
    if observations:
        heading += f" → {_outcome(observations[0], '')}"
    texts = [_text(Kind.OUTPUT, item.text, item) for item in observations]
    return Entry(age, heading, "", [_text(Kind.PROSE, reply.text, reply), *texts])


def _call(age: int, call: Call, reply: Item, result: Item | None) -> Entry:
    purpose, path, heading = purpose_of(call), path_of(call), brief(call, CALL_CHARS)
    if purpose is Purpose.PLAN:
        return Entry(age, f"{call.name} {reply.ref}", "", [])
    shown, replaced, texts = [], [], []
    for key, value in strings_in(call):
        if key in REPLACED_KEYS:
            replaced.append(value)
        elif value in heading:
            shown.append(value)
        elif key != "description":
            texts.append(_text(Kind.WRITTEN if path else Kind.SCRIPT, value, reply))
    if path:
        heading = heading.replace(f" {path} ·", "", 1).replace(f" {path}", "", 1)
    if texts:
        heading += f" ({reply.ref})"
    if result is not None:
        heading += f" → {_outcome(result, path)}"
        if len(result.text) > OUTCOME_CHARS + len(path):
            texts.append(_answer(purpose, path, result))
    return Entry(
        age, heading, "\n".join(shown), texts, path, tuple(replaced), purpose is Purpose.SEARCH
    )


def _answer(purpose: Purpose, path: str, result: Item) -> Text:
    if purpose is Purpose.READ:
        # A file tool's line numbers are a fifth of a read, and edits neither quote nor keep them.
        text = _LINE_NUMBER.sub("\n", f"\n{result.text}")[1:] if path else result.text
        return _text(Kind.FILE, text, result)
    return _text(Kind.FOUND if purpose is Purpose.SEARCH else Kind.OUTPUT, result.text, result)


def _outcome(result: Item, path: str) -> str:
    failed, lines = "failed: " * result.failed, len(split_lines(result.text))
    if lines > 2 and not failed:
        return f"{lines} lines, {result.ref}"
    text = result.text.replace(path, "…") if path else result.text
    text = text.removesuffix("\n")
    said = failed + (opening(text, OUTCOME_CHARS) or "no output")
    return f"{said} {result.ref}" if len(text) > 2 * OUTCOME_CHARS or result.attachment else said


def _text(kind: Kind, text: str, item: Item) -> Text:
    chars = len(item.text) + len(item.reasoning) + sum([len(c.arguments) for c in item.calls])
    return Text(kind, text, (item.tokens - item.hidden_tokens) / max(chars, 1))
