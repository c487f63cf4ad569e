"""Times, numbers and other people's text, made fit to put before a reader."""

import re
from datetime import datetime

# Controls that a terminal obeys, marks that reorder a line, and halves of surrogate pairs.
_UNSHOWABLE = re.compile(
    "\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def legible(text: str) -> str:
    """The text with each such character spelled out, as in `\\x1b`."""
    return _UNSHOWABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().strftime("%b %d %H:%M:%S %Z")


def short(number: float) -> str:
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= size * 0.9995:
            return f"{number / size:.3g}{letter}"
    return f"{number:.0f}"
