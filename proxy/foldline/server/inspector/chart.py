"""Where the marks of a session's chart go. The template draws them."""

from collections.abc import Callable, Sequence
from math import ceil, floor, log10
from typing import NamedTuple

from foldline.session.journal import TurnRecord

WIDTH, HEIGHT = 1040, 300
LEFT, RIGHT, TOP, BOTTOM = 52, WIDTH - 16, 14, HEIGHT - 28
# About one for every two pixels. A longer session is thinned, and keeps its checkpoints.
MOST_POINTS = 400
LEVELS, LABELS = 5, 10


class Point(NamedTuple):
    turn: TurnRecord
    x: float
    y_in: float
    y_sent: float


class Chart(NamedTuple):
    points: list[Point]
    spacing: float
    levels: list[tuple[int, float]]
    """Each gridline's tokens and height."""
    labels: list[Point]
    window: tuple[int, float] | None
    size: tuple[int, int] = (WIDTH, HEIGHT)
    frame: tuple[int, int, int, int] = (LEFT, RIGHT, TOP, BOTTOM)

    @property
    def line_in(self) -> str:
        return " ".join([f"{point.x},{point.y_in}" for point in self.points])

    @property
    def line_sent(self) -> str:
        return " ".join([f"{point.x},{point.y_sent}" for point in self.points])

    @property
    def saving(self) -> str:
        """The outline of the area between the lines."""
        return " ".join([self.line_in, *(f"{p.x},{p.y_sent}" for p in reversed(self.points))])


def chart_of(turns: Sequence[TurnRecord]) -> Chart:
    highest = max([max(turn.tokens_in, turn.tokens_sent, 1) for turn in turns])
    window = turns[-1].window
    # A window far above the session would flatten both lines.
    window = window if window and window <= 2 * highest else None
    top = max(highest, window or 0)
    step = _round_step(top / LEVELS)
    top = ceil(top / step) * step
    y = _scale(top, BOTTOM, TOP)
    x = _scale(max(len(turns) - 1, 1), LEFT, RIGHT)
    shown = _thinned(turns)
    points = [Point(turns[n], x(n), y(turns[n].tokens_in), y(turns[n].tokens_sent)) for n in shown]
    every = _round_step(len(turns) / LABELS)
    labels = [Point(turns[n], x(n), 0, 0) for n in range(every - 1, len(turns), every)]
    return Chart(
        points,
        round((RIGHT - LEFT) / max(len(points) - 1, 1), 1),
        [(tokens, y(tokens)) for tokens in range(0, top + 1, step)],
        labels,
        (window, y(window)) if window else None,
    )


def _thinned(turns: Sequence[TurnRecord]) -> list[int]:
    checkpoints = [n for n, turn in enumerate(turns) if turn.checkpoints]
    checkpoints = checkpoints[:: ceil(len(checkpoints) / MOST_POINTS) or 1]
    evenly = range(0, len(turns), ceil(len(turns) / MOST_POINTS))
    return sorted({*evenly, *checkpoints, *(max(n - 1, 0) for n in checkpoints), len(turns) - 1})


def _scale(largest: int, start: int, end: int) -> Callable[[int], float]:
    return lambda value: round(start + (end - start) * value / largest, 1)


def _round_step(least: float) -> int:
    power = 10 ** floor(log10(max(least, 1)))
    return int(next(step * power for step in (1, 2, 5, 10) if step * power >= least))
