"""Some agents answer a second read of a file with a notice that points to the first."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from foldline.compact.calls import Purpose, path_of, purpose_of
from foldline.history import Call, Item, steps_of

NOTICE_CHARS = 600

_NOTICE = re.compile(r"file (is |has )?(unchanged|not changed) since", re.IGNORECASE)


def is_notice(result: Item) -> bool:
    return len(result.text) <= NOTICE_CHARS and bool(_NOTICE.search(result.text))


class Reads:
    def __init__(self, history: Sequence[Item]) -> None:
        self._history = history

    def meant_by(self, call: Call, notice: int) -> int | None:
        """The position of the result that the notice at this position points to."""
        for key in (call.signature, path_of(call)):
            positions = self._positions.get(key, [])
            if earlier := bisect_left(positions, notice):
                return positions[earlier - 1]
        return None

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        history, positions = self._history, defaultdict(list)
        pairs = (pair for step in steps_of(history) for pair in step.pairs(history))
        for call, position in sorted(pairs, key=lambda pair: pair[1]):
            read = purpose_of(call) in (Purpose.READ, Purpose.INSTRUCTIONS)
            if read and not history[position].failed and not is_notice(history[position]):
                for key in filter(None, (call.signature, path_of(call))):
                    positions[key].append(position)
        return positions
