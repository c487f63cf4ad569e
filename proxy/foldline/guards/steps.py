"""A history read from its end, since a guard seldom needs more than the last few steps."""

from collections.abc import Iterator, Sequence

from foldline.history import Item, Role, Step


def steps_back(history: Sequence[Item], end: int) -> Iterator[Step]:
    """The steps that end at `end` or earlier, newest first."""
    while end > 0:
        middle = _run_start(history, end, Role.RESULT)
        start = _run_start(history, middle, Role.ASSISTANT)
        if start < middle:
            yield Step(start, middle, end)
        end = min(start, end - 1)


def _run_start(history: Sequence[Item], end: int, role: Role) -> int:
    while end > 0 and history[end - 1].role is role:
        end -= 1
    return end
