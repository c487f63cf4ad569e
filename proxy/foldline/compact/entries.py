"""The lines of a digest: what was called, how it ended, and where the whole of it is."""

import json
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from foldline.compact.bounds import code_in
from foldline.compact.calls import Purpose, brief, opening, path_of, purpose_of, strings_in
from foldline.history import Call, Item, Step, split_lines

CALL_CHARS = 200
OUTCOME_CHARS = 60
REPLACED_KEYS = frozenset({"old_string", "oldString", "oldText", "old_text", "old_str"})


class Kind(Enum):
    WRITTEN = auto()
    REPLACED = auto()
    FILE = auto()
    OUTPUT = auto()
    PROSE = auto()


class Text(NamedTuple):
    kind: Kind
    text: str
    tokens_per_char: float

    @property
    def is_code(self) -> bool:
        return self.kind in (Kind.FILE, Kind.WRITTEN)


class Entry(NamedTuple):
    age: int
    """In steps."""
    call: str
    heading: str
    texts: list[Text]
    path: str = ""
    is_search: bool = False


def entries_of(history: Sequence[Item], step: Step, age: int) -> list[Entry]:
    replies = history[step.start : step.middle]
    results = {id(call): history[position] for call, position in step.pairs(history)}
    entries = [
        _entry(age, call, reply, results.get(id(call))) for reply in replies for call in reply.calls
    ]
    if entries:
        return entries
    reply = max(replies, key=lambda item: len(item.text))
    observations = history[step.middle : step.end]
    if observations and (code := code_in(reply.text)):
        command = "\n".join(block.partition("\n")[2].removesuffix("```").strip() for block in code)
        return [
            _entry(age, Call("", "$", json.dumps({"command": command})), reply, observations[0])
        ]
    heading = f'reply "{opening(reply.text, OUTCOME_CHARS)}" {reply.ref}'
    texts = [_text(Kind.PROSE, reply.text, reply)]
    if observations:
        heading += f" → {_outcome(observations[0])}"
    return [
        Entry(
            age, "", heading, texts + [_text(Kind.OUTPUT, item.text, item) for item in observations]
        )
    ]


def _entry(age: int, call: Call, reply: Item, result: Item | None) -> Entry:
    purpose = purpose_of(call)
    heading = said = brief(call, CALL_CHARS)
    texts = [
        _text(Kind.REPLACED if key in REPLACED_KEYS else Kind.WRITTEN, value, reply)
        for key, value in strings_in(call)
        if value not in heading and purpose is not Purpose.PLAN
    ]
    if texts:
        heading += f" ({reply.ref})"
    if result is not None:
        heading += f" → {_outcome(result)}"
        if len(result.text) > OUTCOME_CHARS:
            texts.append(
                _text(Kind.FILE if purpose is Purpose.READ else Kind.OUTPUT, result.text, result)
            )
    return Entry(age, said, heading, texts, path_of(call), purpose is Purpose.SEARCH)


def _outcome(result: Item) -> str:
    failed = "failed: " * result.failed
    if len(result.text) <= OUTCOME_CHARS and not result.attachment:
        return failed + (opening(result.text, OUTCOME_CHARS) or "no output")
    lines = len(split_lines(result.text))
    if lines <= 2 or result.failed:
        return f"{failed}{opening(result.text, OUTCOME_CHARS)} {result.ref}"
    return f"{lines} lines, {result.ref}"


def _text(kind: Kind, text: str, item: Item) -> Text:
    chars = len(item.text) + len(item.reasoning) + sum([len(c.arguments) for c in item.calls])
    return Text(kind, text, (item.tokens - item.hidden_tokens) / max(chars, 1))
