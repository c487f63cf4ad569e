"""Which paths a call may name. It fails closed: what is not known to be allowed is refused.

Paths are judged as text, since the files are on the agent's machine.
"""

import ntpath
import posixpath
import re
from collections.abc import Iterable

from foldline.guards.accesses import Access, Unclear, accesses_of
from foldline.guards.names import listed
from foldline.history import Call

SENSITIVE_WORD = re.compile(r"(credential|secret|password|token)s?")
SENSITIVE_NAME = re.compile(r"\.env(\..*)?|.*\.(key|pem|cert)")
# Linux opens no longer path.
LONGEST_PATH = 4096
QUOTED_CHARS = 200

_OF_WINDOWS = re.compile(r"[A-Za-z]:[/\\]|\\\\\w")
# What one tool takes literally and another expands, strips or parses: a home, a variable, a URL,
# quotes, a list; and wildcards that could climb or start again from the root.
_AMBIGUOUS = re.compile(
    r"""^[~$%@"'\s]|^\[\s*["']|^\w+:(?![/\\])|^\w\w+:|\s$|[\x00-\x1f]"""
    r"|[{,]\s*[/\\~]|^(?=.*[*{]).*\.\."
)
# Windows drops a last dot or space, opens a stream after a colon, and has short names as aliases.
_ALIAS = re.compile(r"[. ]$|:|~\d")

Segments = tuple[str, ...]


def is_absolute(path: str) -> bool:
    return path.startswith("/") or bool(_OF_WINDOWS.match(path))


class PathGuard:
    def __init__(
        self,
        read_only: Iterable[str] = (),
        read_write: Iterable[str] = (),
        working_dir: str | None = None,
        unguarded_tools: tuple[str, ...] = (),
    ) -> None:
        self._read_only = {_segments(prefix): prefix for prefix in read_only}
        self._read_write = {_segments(prefix): prefix for prefix in read_write}
        self._working_dir, self._unguarded_tools = working_dir, unguarded_tools

    def refusal(self, call: Call) -> str | None:
        """Why this call must not run, in words for the model."""
        if listed(call.name, self._unguarded_tools):
            return None
        try:
            for access in accesses_of(call):
                if objection := self._objection(access):
                    return f"{access.path[:QUOTED_CHARS]!r} {objection}"
        except Unclear as unclear:
            return f"the call cannot be checked, since {unclear}"
        return None

    def _objection(self, access: Access) -> str | None:
        path = access.path
        if len(path) > LONGEST_PATH or _AMBIGUOUS.search(path):
            return "cannot be checked: write it as a plain absolute path"
        if not is_absolute(path):
            if self._working_dir is None:
                return "is relative, and the working directory is not known: give an absolute path"
            join = ntpath.join if _OF_WINDOWS.match(self._working_dir) else posixpath.join
            path = join(self._working_dir, path)
        if _OF_WINDOWS.match(path) and any(map(_ALIAS.search, _segments(path)[1:])):
            return "cannot be checked: Windows may take it for another name"
        # A backslash is a separator to some tools and a letter to others, so both must be safe.
        readings = (path,) if _OF_WINDOWS.match(path) else (path.replace("\\", "/"), path)
        return next(
            filter(None, (self._judge(_segments(r), access.writes) for r in readings)), None
        )

    def _judge(self, path: Segments, writes: bool) -> str | None:
        writable = _depth(path, self._read_write)
        if not writable and not _depth(path, self._read_only):
            allowed = ", ".join([*self._read_write.values(), *self._read_only.values()])
            return f"is outside the allowed folders: {allowed}"
        if _is_sensitive(path[-1]):
            return "has the name of a secret"
        if not writes:
            return None
        # Many file systems ignore case, so no spelling leads around a read-only folder.
        path, read_only = _caseless(path), [*map(_caseless, self._read_only)]
        if _depth(path, read_only) >= writable:
            return "is read-only"
        if any(prefix[: len(path)] == path for prefix in read_only):
            return "holds a folder that is read-only"
        return None


def _segments(absolute: str) -> Segments:
    """The root, then each name, with `.` and `..` worked out."""
    if _OF_WINDOWS.match(absolute):
        drive, rest = ntpath.splitdrive(ntpath.normpath(absolute).lower())
        return (drive, *filter(None, rest.split("\\")))
    return ("/", *filter(None, posixpath.normpath(absolute).split("/")))


def _depth(path: Segments, prefixes: Iterable[Segments]) -> int:
    """The length of the longest prefix that holds the path, or 0."""
    return max((len(prefix) for prefix in prefixes if path[: len(prefix)] == prefix), default=0)


def _caseless(path: Segments) -> Segments:
    return tuple(name.casefold() for name in path)


def _is_sensitive(name: str) -> bool:
    name = name.casefold()
    words = re.split(r"[^a-z0-9]+", name)
    return bool(SENSITIVE_NAME.fullmatch(name.strip("*"))) or any(
        map(SENSITIVE_WORD.fullmatch, words)
    )
