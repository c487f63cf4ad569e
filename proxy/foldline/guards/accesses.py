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
# These need no path.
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


class Kind(NamedTuple):
    """What a tool's name says about it."""

    name: str
    browses: bool
    of_files: bool
    only_reads: bool

    @classmethod
    def of(cls, tool: str) -> Kind:
        name = spelled(unprefixed(tool))
        browses = bool(_BROWSER.search(name))
        only_reads = bool(_READS.search(name)) and not _WRITES.search(name)
        return cls(name, browses, browses or bool(_FILE_TOOL.search(name)), only_reads)


def accesses_of(call: Call) -> list[Access]:
    """Any tool's path arguments count, and one that is not known to only read is taken to write."""
    tool = Kind.of(call.name)
    arguments = _arguments(call, takes_text="patch" in tool.name)
    writes = not (tool.only_reads or (tool.of_files and arguments.get("command") == "view"))
    folders, filters, named = [], [], list[Access]()
    for key, value in _strings(arguments):
        if _FOLDER_KEY.fullmatch(key):
            folders.append(value)
        elif _is_filter(key, tool):
            filters.append(value)
        else:
            named += _named_by(key, value, tool, writes=writes)
    if tool.of_files and not named:
        named = [_implied(tool, filters)]
    named += [Access(_under(path, glob), writes) for path, _ in named for glob in filters]
    placed = [Access(_under(f, path), writes) for f in folders for path, writes in named]
    return [Access(folder, writes=False) for folder in folders] + (placed or named)


def _is_filter(key: str, tool: Kind) -> bool:
    is_glob = key == "pattern" and "glob" in tool.name
    return tool.of_files and (is_glob or bool(_FILTER_KEY.fullmatch(key)))


def _named_by(key: str, value: str, tool: Kind, *, writes: bool) -> list[Access]:
    is_target = bool(_TARGET_KEY.fullmatch(key))
    if _PATH_KEY.search(key) or (tool.of_files and (is_target or _SOURCE_KEY.fullmatch(key))):
        copied = "copy" in tool.name and _SOURCE_KEY.match(key)
        return [Access(value, is_target or (writes and not copied))]
    if tool.of_files and _PATCH_KEY.fullmatch(key):
        return [Access(path, writes=True) for path in _patched(value)]
    return []


def _implied(tool: Kind, filters: list[str]) -> Access:
    """Where a file tool looks if it is given no path."""
    if not tool.browses:
        raise Unclear("it names no path")
    rooted = filters and all(map(_ROOTED.match, filters))
    return Access(filters[0] if rooted else ".", writes=False)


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
