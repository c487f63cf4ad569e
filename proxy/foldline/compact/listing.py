"""The body of a digest: the chosen headings, each above its excerpts."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from foldline.compact.choice import HEADING, Pick
from foldline.compact.entries import GAP, Entry
from foldline.compact.passages import Library

# Showing a closing bracket or two costs what marking their gap would.
SMALLEST_GAP_CHARS = 16


def listing(entries: Sequence[Entry], picks: Sequence[Pick], library: Library) -> Iterator[str]:
    """Oldest first, but all calls on a file stand together, where the newest of them was."""
    newest = {entries[at].path: at for at, _, _ in sorted(picks) if entries[at].path}
    ordered = sorted(picks, key=lambda pick: (newest.get(entries[pick[0]].path, pick[0]), pick))
    path = ""
    for (at, t), group in groupby(ordered, itemgetter(0, 1)):
        entry = entries[at]
        if t == HEADING:
            if entry.path not in ("", path):
                yield f"▸ {entry.path}"
            yield f"{'·' if entry.path else '▸'} {entry.heading}"
            path = entry.path
            continue
        text = entry.texts[t]
        if text.is_answer and t:
            yield "→"  # it could be taken for more of what the model wrote
        passages = library.read(text.text, text.is_code).passages
        yield _excerpt(passages, [passage for _, _, passage in group])


def _excerpt(passages: Sequence[str], chosen: Sequence[int]) -> str:
    parts, end = list[str](), 0
    for at in (*chosen, len(passages)):
        skipped = passages[end:at]
        if len(skipped) == 1 and len(skipped[0]) < SMALLEST_GAP_CHARS:
            parts += skipped
        elif skipped:
            parts.append(GAP + "\n" * skipped[-1].endswith("\n"))
        parts += passages[at : at + 1]
        end = at + 1
    return "".join(parts).rstrip()
