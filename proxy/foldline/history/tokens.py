"""The local token count. Calibration corrects it for models with another vocabulary."""

import os
from functools import cache
from pathlib import Path

import tiktoken

# A longer text is judged by a sample of this size, or by a sixteenth of it if that is more. On real
# tool output the median error is under 1%, where another model's vocabulary differs by 14%.
EXACT_CHARS, SMALLEST_SHARE = 8192, 16
SLICE_CHARS = 128
# What cutting a slice out of the middle of its words adds, as measured.
CUT_TOKENS = 0.75
# Multiples of this never fall into step with the rows of a table.
_GOLDEN = (5**0.5 - 1) / 2


@cache
def load_vocabulary() -> tiktoken.Encoding:
    """Load the packaged vocabulary. tiktoken takes its place from the environment alone."""
    theirs = os.environ.get("TIKTOKEN_CACHE_DIR")
    os.environ["TIKTOKEN_CACHE_DIR"] = str(Path(__file__).with_name("vocabulary"))
    try:
        encoding = tiktoken.get_encoding("o200k_base")
    finally:
        if theirs is None:
            os.environ.pop("TIKTOKEN_CACHE_DIR", None)
        else:
            os.environ["TIKTOKEN_CACHE_DIR"] = theirs
    # tiktoken keeps a second copy of the table, of 29 MB, which encoding never reads.
    vars(encoding).pop("_mergeable_ranks", None)
    return encoding


def count_tokens(text: str) -> int:
    if len(text) <= EXACT_CHARS:
        return _exactly(text)
    slices = max(EXACT_CHARS, len(text) // SMALLEST_SHARE) // SLICE_CHARS
    stride = len(text) / slices
    starts = [int(n * stride + n * _GOLDEN % 1 * (stride - SLICE_CHARS)) for n in range(slices)]
    sample = "".join([text[start : start + SLICE_CHARS] for start in starts])
    counted = _exactly(sample)
    cuts = min(CUT_TOKENS * slices, counted / 20)  # a run of one character has no words to cut
    return round((counted - cuts) * stride / SLICE_CHARS)


def _exactly(text: str) -> int:
    """In parts, since tiktoken panics on a megabyte of spaces."""
    encode = load_vocabulary().encode_ordinary
    return sum(
        [len(encode(text[at : at + EXACT_CHARS])) for at in range(0, len(text), EXACT_CHARS)]
    )
