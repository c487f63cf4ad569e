"""The interpreter's settings in a process that does nothing but serve."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# With the default threshold a collection falls into more turns, and finds next to nothing.
# The middle generation stays small enough to take 5 ms, and a full collection is rare.
THRESHOLDS = (3000, 3, 100)
# While a thread works, the event loop waits this long after each of its system calls.
SWITCH_SECONDS = 0.0005


@contextmanager
def starting_up() -> Iterator[None]:
    """What is made in here lasts as long as the process, so the collector need never look at it."""
    gc.disable()
    yield
    gc.freeze()
    gc.set_threshold(*THRESHOLDS)
    gc.enable()
    sys.setswitchinterval(SWITCH_SECONDS)
