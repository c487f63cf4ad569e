"""What foldline's own tools add to a prompt."""

import json
from collections.abc import Sequence
from functools import cache

from foldline.history import Tool, count_tokens


def tokens_of(tools: Sequence[Tool]) -> int:
    return _count(json.dumps(tools))


@cache
def _count(definitions: str) -> int:
    return count_tokens(definitions) if definitions != "[]" else 0
