"""Folded text, cut into whole stretches, each with the facts that a model might copy from it."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

FINE = (60, 240)
COARSE = (200, 600)
# Shorter lines are the likes of `return None`, which a model writes without looking.
QUOTABLE_CHARS = 24
FACT_BYTES = 100

_WORD = re.compile(r"\w[\w./:%#?=&@-]{3,200}\w", re.ASCII)
_LINE_NUMBER = re.compile(r"^ *\d+(?:→|\t|: ?|\| )", re.MULTILINE)


class Passage(NamedTuple):
    start: int
    end: int
    facts: tuple[str, ...]


class Document(NamedTuple):
    text: str
    passages: tuple[Passage, ...]
    facts: tuple[str, ...]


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
            self._used[key] = self._known.get(key) or document(text, is_code)
        return self._used[key]

    def shelf(self) -> Shelf:
        weight = sum([len(d.text) + FACT_BYTES * len(d.facts) for d in self._used.values()])
        return Shelf(self._used, weight)


def _splitter(least: int, most: int) -> re.Pattern[str]:
    paragraph = rf".{{{least},{most}}}?\n(?: *\d+[→\t:])?\r?\n"
    breaks = (rf".{{{least},{most}}}{end}" for end in (r"\n", r'(?:\\n|", )', " "))
    return re.compile(
        "|".join((paragraph, rf".{{1,{most}}}\Z", *breaks, rf".{{1,{most}}}")), re.DOTALL
    )


def document(text: str, coarse: bool) -> Document:
    found = _splitter(*(COARSE if coarse else FINE)).finditer(text)
    passages = tuple(Passage(*match.span(), facts_in(match[0])) for match in found)
    facts = dict.fromkeys([fact for passage in passages for fact in passage.facts])
    return Document(text, passages, tuple(facts))


def facts_in(text: str) -> tuple[str, ...]:
    """Paths, URLs, ids and identifiers; and whole lines, which edits quote."""
    words = [w for w in _WORD.findall(text) if not (w.isalpha() and w[1:].islower())]
    lines = map(str.strip, _LINE_NUMBER.sub("", text).splitlines())
    return tuple(dict.fromkeys(words + [line for line in lines if len(line) >= QUOTABLE_CHARS]))
