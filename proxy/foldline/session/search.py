"""Plain-text search of the archive, a bounded stretch at a time."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from foldline.history.lines import line_at
from foldline.session.journal import Fold, Session
from foldline.session.library import Library

# One stretch. Its proxy is serving agents meanwhile, so it must be over in well under a second.
MOST_HITS, MOST_SESSIONS, MOST_ORIGINALS, MOST_TOKENS = 25, 100, 4000, 5_000_000
BATCH_ORIGINALS, BATCH_TOKENS = 200, 500_000
CONTEXT_CHARS = 100


class Place(NamedTuple):
    """How many sessions, and how many folds of the next, have been searched."""

    sessions: int = 0
    folds: int = 0


class Hit(NamedTuple):
    session: Session
    fold: Fold
    line: int
    before: str
    match: str
    after: str


@dataclass
class Stretch:
    hits: list[Hit] = field(default_factory=list)
    originals: int = 0
    tokens: int = 0
    rest: Place | None = None
    """Where the next stretch starts, unless this one reached the end."""


async def search(library: Library, phrase: str, start: Place, only: Session | None) -> Stretch:
    """The newest originals with the phrase in them or in their call, whatever its case."""
    stretch = Stretch()
    sessions = [only] if only else await library.sessions(start.sessions, MOST_SESSIONS + 1)
    for passed, session in enumerate(sessions[:MOST_SESSIONS]):
        folds = list({fold.ref: fold for fold in await library.folds(session)}.values())[::-1]
        done = 0 if passed else start.folds
        for batch in _batches(folds[done:]):
            texts = await library.originals(session.tenant, [fold.ref for fold in batch])
            hits = await asyncio.to_thread(_hits, session, batch, texts, _lowered(phrase))
            for fold, hit in zip(batch, hits, strict=True):
                if _is_spent(stretch):
                    stretch.rest = Place(start.sessions + passed, done)
                    return stretch
                done += 1
                stretch.originals += 1
                stretch.tokens += fold.tokens
                stretch.hits += [hit] if hit else []
    if len(sessions) > MOST_SESSIONS:
        stretch.rest = Place(start.sessions + MOST_SESSIONS)
    return stretch


def _is_spent(stretch: Stretch) -> bool:
    return (
        len(stretch.hits) >= MOST_HITS
        or stretch.originals >= MOST_ORIGINALS
        or stretch.tokens >= MOST_TOKENS
    )


def _batches(folds: Sequence[Fold]) -> Iterator[list[Fold]]:
    batch: list[Fold] = []
    tokens = 0
    for fold in folds:
        batch.append(fold)
        tokens += fold.tokens
        if len(batch) == BATCH_ORIGINALS or tokens >= BATCH_TOKENS:
            yield batch
            batch, tokens = [], 0
    yield batch


def _hits(
    session: Session, folds: Sequence[Fold], texts: dict[str, str], phrase: str
) -> list[Hit | None]:
    return [_hit(session, fold, texts.get(fold.ref), phrase) for fold in folds]


def _hit(session: Session, fold: Fold, text: str | None, phrase: str) -> Hit | None:
    if not text:
        return None
    at = _lowered(text).find(phrase)
    end = at + len(phrase)
    if at < 0:
        if phrase not in _lowered(fold.source):
            return None
        at = end = 0
    before = text[max(at - CONTEXT_CHARS, 0) : at].rpartition("\n")[2]
    after = text[end : end + CONTEXT_CHARS].partition("\n")[0].rstrip()
    return Hit(session, fold, line_at(text, 0, at)[0] + 1, before, text[at:end], after)


def _lowered(text: str) -> str:
    """Of the same length as the text: only "İ" would grow."""
    return text.replace("İ", "i").lower()
