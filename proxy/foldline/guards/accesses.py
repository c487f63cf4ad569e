"""The paths that a call's arguments name, and whether it would write to them."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from foldline.guards.names import spelled, unprefixed
from foldline.history import Call

_READS = re.compile(r"(^|_)(read|view|cat|ls|list|glob|grep|search|find|get|stat|tree)(_|$)")
_WRITES = re.compile(
    r"(^|_)(write|edit|replace|create|delete|remove|move|rename|copy|patch|save|update|insert"
    r"|append|download)(_|$)"
)
# These look in the working directory when they are given no path.
_BROWSER = re.compile(
    r"(^|_)(ls|glob|grep(_search|_files)?|list_(dir|directory|files)|(search|find)_files?)$|^find$"
)
_FILE_TOOL = re.compile(
    r"^(read|view|cat|write|edit|multi_edit|patch|move|copy|delete)$|apply_(patch|diff)|str_replace"
    r"|(^|_)(read|view|write|edit|create|delete|remove|move|rename|copy|append|replace)"
    r"_([a-z]+_)?(files?|dir|directory)$|^notebook_(read|edit)$|^file_editor$"
)
_PATH_KEY = re.compile(
    r"(^|_)((file)?paths?|files?|file_?names?|dirs?|director(y|ies)|folders?|notebook)$"
)
_FOLDER_KEY = re.compile(r"cwd|workdir|working_dir(ectory)?")
# Only in a file tool: a flight has a destination too.
_SOURCE_KEY = re.compile(r"sources?|src|from|uri")
_TARGET_KEY = re.compile(r"(destination|dest|dst|target|to|out|output|save)(_path|_file|_dir)?")
_FILTER_KEY = re.compile(r"glob(_pattern)?|includes?|(include|file)_pattern")
_PATCH_KEY = re.compile(r"patch(_text)?|diff|input")

_PATCH_HEADER = re.compile(
    r"^[ \t]*+\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)"
    r"|^--- (?:a/)?([^\t\n]*).*\n\+\+\+ (?:b/)?([^\t\n]*)"
    r"|^(?:rename|copy) (?:from|to) (.*)|^diff --git a/(.*?) b/(.*)",
    re.MULTILINE,
)
_ROOTED = re.compile(r"[^\w.*{\[]|\w+:")


class Unclear(Exception):
    """A call that cannot be checked. The message says why."""


class Access(NamedTuple):
    path: str
    writes: bool


def accesses_of(call: Call) -> list[Access]:
    """Any tool's path arguments count, and one that is not known to only read is taken to write."""
    tool = spelled(unprefixed(call.name))
    browses = bool(_BROWSER.search(tool))
    of_files = browses or bool(_FILE_TOOL.search(tool))
    arguments = _arguments(call, takes_text="patch" in tool)
    reads = _READS.search(tool) and not _WRITES.search(tool)
    writes = not (reads or (of_files and arguments.get("command") == "view"))
    folders, named, filters = [], [], []
    for key, value in _strings(arguments):
        if _FOLDER_KEY.fullmatch(key):
            folders.append(value)
        elif _PATH_KEY.search(key) or (of_files and _is_end_of_a_move(key)):
            copied = "copy" in tool and _SOURCE_KEY.match(key)
            named.append(Access(value, bool(_TARGET_KEY.fullmatch(key)) or (writes and not copied)))
        elif of_files and _PATCH_KEY.fullmatch(key):
            named += [Access(path, writes=True) for path in _patched(value)]
        elif of_files and (_FILTER_KEY.fullmatch(key) or (key == "pattern" and "glob" in tool)):
            filters.append(value)
    if browses and not named:
        rooted = filters and all(map(_ROOTED.match, filters))
        named = [Access(filters[0] if rooted else ".", writes=False)]
    if of_files and not named:
        raise Unclear("it names no path")
    named += [Access(_under(path, glob), writes) for path, _ in named for glob in filters]
    placed = [Access(_under(f, path), writes) for f in folders for path, writes in named]
    return [Access(folder, writes=False) for folder in folders] + (placed or named)


def _is_end_of_a_move(key: str) -> bool:
    return bool(_SOURCE_KEY.fullmatch(key) or _TARGET_KEY.fullmatch(key))


def _under(folder: str, path: str) -> str:
    return path if _ROOTED.match(path) else f"{folder}/{path}"


def _arguments(call: Call, *, takes_text: bool) -> dict[str, Any]:
    if call.parsed is not None:
        return dict(json.loads(call.arguments or "{}", object_pairs_hook=_without_duplicates))
    if takes_text and not call.arguments.lstrip().startswith("{"):
        return {"patch": call.arguments}
    raise Unclear("its arguments are not a JSON object")


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers differ on which of two values stands."""
    if len(fields := dict(pairs)) < len(pairs):
        raise Unclear("its arguments give one key twice")
    return fields


def _strings(arguments: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Every string at any depth, with the key that it stands under."""
    waiting: list[tuple[str, Any]] = [("", arguments)]
    while waiting:
        key, value = waiting.pop()
        if isinstance(value, str) and value:
            yield key, value
        elif isinstance(value, list):
            waiting += [(key, member) for member in reversed(value)]
        elif isinstance(value, dict):
            members = [(spelled(name), member) for name, member in reversed(value.items())]
            if _PATH_KEY.search(key) and not any(map(_is_path_field, value)):
                members = [(key, name) for name in value]  # such as {"files": {"a.py": "text"}}
            waiting += members


def _is_path_field(name: str) -> bool:
    return name.isidentifier() and bool(_PATH_KEY.search(spelled(name)))


def _patched(patch: str) -> list[str]:
    paths = (path.strip() for header in _PATCH_HEADER.findall(patch) for path in header)
    return [path for path in paths if path and path != "/dev/null"]
