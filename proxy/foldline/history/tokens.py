"""The local token count. Calibration corrects it for models with another vocabulary."""

import os
from functools import cache
from pathlib import Path

import tiktoken

# tiktoken panics on a megabyte of spaces, so it gets slices. Each cut miscounts a token at most.
SLICE_CHARS = 4096


@cache
def load_vocabulary() -> tiktoken.Encoding:
    """Load the packaged vocabulary. tiktoken takes its place from the environment alone."""
    theirs = os.environ.get("TIKTOKEN_CACHE_DIR")
    os.environ["TIKTOKEN_CACHE_DIR"] = str(Path(__file__).with_name("vocabulary"))
    try:
        return tiktoken.get_encoding("o200k_base")
    finally:
        if theirs is None:
            os.environ.pop("TIKTOKEN_CACHE_DIR", None)
        else:
            os.environ["TIKTOKEN_CACHE_DIR"] = theirs


def count_tokens(text: str) -> int:
    encode = load_vocabulary().encode_ordinary
    return sum(len(encode(text[at : at + SLICE_CHARS])) for at in range(0, len(text), SLICE_CHARS))
