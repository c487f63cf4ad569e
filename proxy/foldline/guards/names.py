"""Tools and arguments are known by their names, which every agent spells in its own way."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

# No API takes a longer name, and names are remembered.
NAME_CHARS = 128
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")


def spelled(name: str) -> str:
    """`WebSearch`, `web-search` and `web.search` are all `web_search`."""
    return _spelled(name[-NAME_CHARS:])


def unprefixed(tool: str) -> str:
    """A tool's name without that of its MCP server or its namespace."""
    return tool.rpartition("__")[2].rpartition(".")[2]


def listed(tool: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(tool, pattern) for pattern in patterns)


@lru_cache(maxsize=4096)
def _spelled(name: str) -> str:
    return "_".join(_WORD.findall(name)).lower()
