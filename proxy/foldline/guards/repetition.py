"""The same calls with the same results, reply after reply."""

from collections.abc import Sequence
from itertools import islice, takewhile

from foldline.guards.steps import steps_back
from foldline.history import Call, Item, Step

HINT_EVERY = 3
# Counting stops here, so that a step of an endless loop costs no more than one of a long loop.
LONGEST_COUNTED = 30
HINT = (
    "[foldline: the same call has now given the same result {times} times running. Unless you "
    "are waiting for it to change, use what you have or try something else.]"
)


def hint(history: Sequence[Item], step: Step) -> str:
    """For the step that repeats for the third time, the sixth, and so on."""
    times = _times_running(history, step)
    if not times or times % HINT_EVERY:
        return ""
    return HINT.format(times=f"{times} or more" if times == LONGEST_COUNTED else times)


def newest_is_hinted(history: Sequence[Item]) -> bool:
    step = next(steps_back(history, len(history)), None)
    return bool(step and hint(history, step))


def loop_in(history: Sequence[Item], times: int) -> list[str] | None:
    """The signatures of the calls that the history ends in, if it has them this often running."""
    step = next(steps_back(history, len(history)), None)
    looping = step and _times_running(history, step) >= times
    return signatures(step.calls(history)) if step and looping else None


def signatures(calls: Sequence[Call]) -> list[str]:
    return sorted(call.signature for call in calls)


def _times_running(history: Sequence[Item], step: Step) -> int:
    outcome = _outcome(history, step)
    earlier = islice(steps_back(history, step.start), LONGEST_COUNTED - 1)
    same = takewhile(lambda other: _outcome(history, other) == outcome, earlier)
    return 1 + len(list(same)) if outcome else 0


def _outcome(history: Sequence[Item], step: Step) -> list[tuple[str, str, bytes]]:
    pairs = step.pairs(history)
    return sorted((call.signature, history[at].text, history[at].attachment) for call, at in pairs)
