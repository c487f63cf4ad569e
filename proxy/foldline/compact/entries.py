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
from foldline.compact.passages import facts_in
from foldline.history import Call, Item, Step, split_lines

# Nearly all one-line commands and batches of queries are shorter.
CALL_CHARS = 300
# Enough to tell success from failure.
OUTCOME_CHARS = 40
GAP = "[…]"
# A file tool that numbers lines has begun to by here.
NUMBERED_WITHIN_CHARS = 400
# Test runners and tracebacks give their verdict in their last lines.
VERDICT_WITHIN_CHARS = 200
# A sentence or two, and one passage.
FINDING_CHARS = 200

_LINE_NUMBER = re.compile(r"\n *+\d++[→\t]")
_VERDICT = re.compile(r"\b(?:\d+ (?:passed|failed|errors?)\b|\w*Error:|[Ee]xit code:? [1-9]).*")


class Kind(Enum):
    SCRIPT = auto()
    WRITTEN = auto()
    FILE = auto()
    FOUND = auto()
    OUTPUT = auto()
    PROSE = auto()
    FINDING = auto()


_KINDS = {Purpose.READ: Kind.FILE, Purpose.SEARCH: Kind.FOUND}


class Text(NamedTuple):
    kind: Kind
    text: str
    tokens_per_char: float

    @property
    def is_code(self) -> bool:
        return self.kind in (Kind.FILE, Kind.WRITTEN, Kind.SCRIPT)

    @property
    def is_answer(self) -> bool:
        return self.kind in (Kind.FILE, Kind.FOUND, Kind.OUTPUT)


class Entry(NamedTuple):
    age: int
    """In steps."""
    heading: str
    arguments: str
    """Those that the heading shows, one a line."""
    facts: tuple[str, ...]
    """In those."""
    texts: list[Text]
    path: str = ""
    replaced: Sequence[str] = ()
    """What the call took out of that file."""
    is_search: bool = False


def entries_of(history: Sequence[Item], step: Step, age: int) -> list[Entry]:
    replies, observations = history[step.start : step.middle], history[step.middle : step.end]
    results = {id(call): history[position] for call, position in step.pairs(history)}
    entries = []
    for reply in replies:
        rate = _tokens_per_char(reply)
        entries += [_call(age, c, reply.ref, rate, results.get(id(c))) for c in reply.calls]
    if entries:
        if entries[0].is_search or "://" in entries[0].arguments:
            entries[0].texts[:0] = _findings(replies)
        return entries
    reply = max(replies, key=lambda item: len(item.text))
    prose = Text(Kind.PROSE, reply.text, _tokens_per_char(reply))
    if observations and (code := code_in(reply.text)):
        # Without tools, the action is a reply's last fenced block. Earlier ones are quotations.
        command = code[-1].partition("\n")[2].removesuffix("```").strip()
        call = Call("", "$", json.dumps({"command": command}))
        entry = _call(age, call, reply.ref, prose.tokens_per_char, observations[0])
        thought = prose._replace(text=reply.text.replace(code[-1], ""))
        return [entry._replace(texts=[thought, *entry.texts])]
    heading = f'reply "{opening(reply.text, OUTCOME_CHARS)}" {reply.ref}'
    if observations:
        heading += f" → {_outcome(observations[0], '')}"
    seen = [_answer(Purpose.OTHER, "", item) for item in observations]
    return [Entry(age, heading, "", (), [prose, *seen])]


def _call(age: int, call: Call, ref: str, rate: float, result: Item | None) -> Entry:
    purpose, path = purpose_of(call), path_of(call)
    if purpose is Purpose.PLAN:
        return Entry(age, f"{call.name} {ref}", "", (), [])
    heading = brief(call, CALL_CHARS)
    shown, replaced, texts = [], [], []
    for key, value in strings_in(call):
        if key in REPLACED_KEYS:
            replaced.append(value)
        elif value in heading:
            shown.append(value)
        elif key != "description":
            texts.append(Text(Kind.WRITTEN if path else Kind.SCRIPT, value, rate))
    if not (purpose is Purpose.READ or texts):
        path = ""  # a folder to list or to search
    if path:
        heading = heading.replace(f" {path} ·", "", 1).replace(f" {path}", "", 1)
    if texts:
        heading += f" ({ref})"
    if result is not None:
        heading += f" → {_outcome(result, path)}"
        if len(result.text) > 2 * OUTCOME_CHARS + len(path):
            texts.append(_answer(purpose, path, result))
    arguments = "\n".join(shown)
    facts = tuple(dict.fromkeys(facts_in(arguments)))
    return Entry(age, heading, arguments, facts, texts, path, replaced, purpose is Purpose.SEARCH)


def _answer(purpose: Purpose, path: str, result: Item) -> Text:
    text = result.text
    if path and _LINE_NUMBER.search(text, 0, NUMBERED_WITHIN_CHARS):
        # A file tool's line numbers are a fifth of a read, and edits neither quote nor keep them.
        text = _LINE_NUMBER.sub("\n", f"\n{text}")[1:]
    return Text(_KINDS.get(purpose, Kind.OUTPUT), text, _tokens_per_char(result))


def _findings(replies: Sequence[Item]) -> list[Text]:
    """What the model made of the last page is how its next thought opens."""
    thought = max((text for reply in replies for text in (reply.text, reply.reasoning)), key=len)
    if len(thought) < FINDING_CHARS // 2:
        return []
    text = f'having thought "{opening(thought, FINDING_CHARS)}"'
    return [Text(Kind.FINDING, text, _tokens_per_char(replies[-1]))]


def _outcome(result: Item, path: str) -> str:
    text, failed = result.text, "failed: " * result.failed
    if len(text) <= 2 * OUTCOME_CHARS + len(path) and not result.attachment:
        said = text.replace(path, "…") if path else text
        return failed + (opening(said, 2 * OUTCOME_CHARS) or "no output")
    lines = len(split_lines(text))
    if failed or lines <= 2:
        return f"{failed}{opening(text, OUTCOME_CHARS)} {result.ref}"
    verdicts = [] if path else _VERDICT.findall(text[-VERDICT_WITHIN_CHARS:])
    verdict = f', ending "{opening(verdicts[-1], OUTCOME_CHARS)}"' if verdicts else ""
    return f"{lines} lines{verdict}, {result.ref}"


def _tokens_per_char(item: Item) -> float:
    chars = len(item.text) + len(item.reasoning) + sum([len(c.arguments) for c in item.calls])
    return (item.tokens - item.hidden_tokens) / max(chars, 1)
