"""How deep decoded JSON may go. Python's parser reads far more levels than it can write back."""

from typing import Any

DEEPEST_NESTING = 200  # tool schemas and arguments reach about 30


def is_too_deep(value: object) -> bool:
    level: list[Any] = [[value]]
    for _ in range(DEEPEST_NESTING + 1):
        members = (each.values() if isinstance(each, dict) else each for each in level)
        level = [member for each in members for member in each if isinstance(member, dict | list)]
        if not level:
            return False
    return True
