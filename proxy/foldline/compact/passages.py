"""Folded text, cut into whole stretches, each with the facts that a model might copy from it."""

import re
from dataclasses import dataclass, field
from itertools import chain
from operator import add
from typing import NamedTuple

# Shorter lines are the likes of `return None`, which a model writes without looking.
QUOTABLE_CHARS = 24
# Lines that open like this were copied three or four times as often as others.
LANDMARKS = ("import ", "from ", "use ", "using ", "#include ", "- [ ]", "* [ ]")
# A string and its places in two tuples.
FACT_BYTES = 100

# Something in it sets it apart from plain English: a digit, a separator or an inner capital.
_NAME = re.compile(r"\b\w[a-z]*+(?:-[a-z]++){0,4}+[\w./:-][\w./:%#?=&@-]{0,200}\w", re.ASCII)
_LINE = re.compile(rf"\n[ \t]*+(?:\d++[→\t:|])?[ \t]*+(.{{{QUOTABLE_CHARS - 1},}}\S)")
# Passages end at the first of these that is in reach. Code is cut into blocks that an edit can
# quote: at a blank line, or at a line's end. Longer blocks chose worse, and shorter ones no better.
_IN_A_LINE = r'.{20,240}(?:\\n|", |\. )|.{20,240} |.{1,240}'
_BLOCK = re.compile(
    r".{100,300}\n(?: *\d+[→\t:])?\r?\n|.{1,300}+\Z|.{100}[^\n]{0,200}+\n|.{0,100}\n|" + _IN_A_LINE,
    re.DOTALL,
)
_LINE_OR_SO = re.compile(r".{20}[^\n]{0,220}+\n|.{1,240}+\Z|" + _IN_A_LINE, re.DOTALL)


class Facts(NamedTuple):
    places: list[str]
    """Paths and URLs."""
    names: list[str]
    """Ids and identifiers."""
    lines: list[str]
    """Without their numbers and indentation. Edits quote them."""
    landmarks: list[str]
    """Those lines that are imports or open tasks."""


class Document(NamedTuple):
    passages: list[str]
    """They join back to the text."""
    contents: list[tuple[str, ...]]
    """The facts in each passage."""
    facts: Facts


@dataclass(frozen=True)
class Shelf:
    """The documents that the last checkpoint read, so that the next need not cut them again."""

    documents: dict[tuple[str, bool], Document] = field(default_factory=dict)
    weight: int = 0


class Library:
    """Cuts each text once, and not at all if it is on the shelf."""

    def __init__(self, shelf: Shelf) -> None:
        self._known, self._used = shelf.documents, dict[tuple[str, bool], Document]()

    def read(self, text: str, is_code: bool) -> Document:
        key = text, is_code
        if key not in self._used:
            self._used[key] = self._known.get(key) or _document(text, is_code)
        return self._used[key]

    def shelf(self) -> Shelf:
        sizes = (
            2 * len(text) + FACT_BYTES * sum(map(len, document.facts))
            for (text, _), document in self._used.items()
        )
        return Shelf(self._used, sum(sizes))


def facts_in(text: str) -> list[str]:
    """Of all kinds, and as often as they occur."""
    return _NAME.findall(text) + _LINE.findall(f"\n{text}")


def _document(text: str, is_code: bool) -> Document:
    passages = (_BLOCK if is_code else _LINE_OR_SO).findall(text)
    words = list(map(_NAME.findall, passages))
    lines = list(map(_LINE.findall, map("\n".__add__, passages)))
    contents = list(map(tuple, map(dict.fromkeys, map(add, words, lines, strict=True))))
    all_words, all_lines = dict.fromkeys(chain(*words)), list(chain(*lines))
    facts = Facts(
        [word for word in all_words if "/" in word],
        [word for word in all_words if "/" not in word],
        all_lines,
        [line for line in all_lines if line.startswith(LANDMARKS)],
    )
    return Document(passages, contents, facts)
