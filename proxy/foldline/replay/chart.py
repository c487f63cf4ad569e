"""The size of the context by turn, with foldline and without, drawn in characters."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from rich.text import Text

from foldline.legible import short
from foldline.replay.score import Outcome, Score

ROWS = 12
LABEL_WIDTH = 7
WIDEST = 100


class Pens(NamedTuple):
    """They differ in shape, so that the chart reads without colour."""

    folded: str
    without: str
    window: str
    axis: str


BLOCKS, ASCII = Pens("█", "░", "╌", "│"), Pens("#", ".", "-", "|")
STYLES = Pens("green", "bright_black", "red", "")


def chart(score: Score, width: int, pens: Pens) -> Iterator[Text]:
    columns = _columns(score.outcomes, max(min(width, WIDEST) - LABEL_WIDTH - 1, 1))
    top, window = max(*score.peak, 1), score.window
    window_row = max(round(window / top * ROWS), 1) if window and window <= top else None
    for row in range(ROWS, 0, -1):
        label = window if row == window_row else top * row / ROWS if row % 4 == 0 else None
        line = Text(f"{short(label) if label else '':>{LABEL_WIDTH - 1}} {pens.axis}")
        middle = top * (row - 0.5) / ROWS if row > 1 else 0
        for without, folded in columns:
            if folded > middle:
                line.append(pens.folded, STYLES.folded)
            elif row == window_row:
                line.append(pens.window, STYLES.window)
            else:
                line.append(pens.without if without > middle else " ", STYLES.without)
        yield line
    yield Text(f"{'turn':>{LABEL_WIDTH - 1}}  1{len(score.outcomes):>{len(columns) - 1},}")
    legend = Text(" " * (LABEL_WIDTH + 1))
    names = ["with foldline", "without", *["window"] * bool(window_row)]
    for pen, style, name in zip(pens, STYLES, names, strict=False):
        legend.append(pen, style).append(f" {name}   ")
    yield legend


def _columns(outcomes: Sequence[Outcome], width: int) -> list[tuple[int, int]]:
    """Where turns share a column, it shows their largest prompt."""
    edges = [len(outcomes) * column // width for column in range(width + 1)]
    spans = (outcomes[start : max(end, start + 1)] for start, end in pairwise(edges))
    return [(max(o.plain.prompt for o in span), max(o.sent for o in span)) for span in spans]
