"""What a call is for, as far as its tool's name and its arguments show."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import lru_cache

from foldline.history import Call

RECALL = "foldline_recall"
PATH_KEYS = ("path", "file_path", "filePath", "file", "filename", "target_file", "absolute_path")
REPLACED_KEYS = frozenset({"old_string", "oldString", "oldText", "old_text", "old_str"})
REPLACING_KEYS = frozenset({"new_string", "newString", "newText", "new_text", "new_str"})
# Arguments that do not help to tell one call from another.
UNSAID_KEYS = REPLACED_KEYS | REPLACING_KEYS | {"description", "timeout", "replace_all", "edits"}
# Enough of a script to tell what it does.
OPENING_CHARS = 40
# No agent names a tool at greater length, and names are remembered.
NAME_CHARS = 128
# The longest name of a rule file, with what stands on either side of it.
RULE_NAME_CHARS = 26


class Purpose(Enum):
    READ = auto()
    SEARCH = auto()
    PLAN = auto()
    INSTRUCTIONS = auto()
    RECALL = auto()
    OTHER = auto()


_NAMES = {
    Purpose.RECALL: re.compile(f"^{RECALL}$"),
    Purpose.PLAN: re.compile(r"todo_?write|(write|update|set)_?(todos?|plan)|exit_?plan|^todos?$"),
    Purpose.INSTRUCTIONS: re.compile(r"(^|_)(skill|skill_view|(fetch|read|load)_rules)$"),
    Purpose.SEARCH: re.compile(r"search(?!_?(and_)?replace)"),
    Purpose.READ: re.compile(r"(^|__|\.)(read|view|open|cat)(_?(text_|many_|multiple_)?files?)?$"),
}
_PRINTS_A_FILE = re.compile(r"(cd \S+ *(&&|;) *)?(cat|nl|head|tail|sed -n) (?!.*(<<|>|grep))")
_RULE_FILE = re.compile(
    r"(\b(AGENTS|CLAUDE|GEMINI|SKILL|copilot-instructions)\.md|\.mdc|\.(cursor|cline)rules)['\"]?$"
)


def purpose_of(call: Call) -> Purpose:
    purpose = _purpose_by_name(call.name[-NAME_CHARS:])
    if purpose not in (Purpose.READ, Purpose.OTHER):
        return purpose
    command = _command_of(call)
    if purpose is Purpose.READ or command == "view" or _PRINTS_A_FILE.match(command):
        named = path_of(call) or command
        return Purpose.INSTRUCTIONS if _RULE_FILE.search(named[-RULE_NAME_CHARS:]) else Purpose.READ
    return purpose


def is_search(call: Call) -> bool:
    return _purpose_by_name(call.name[-NAME_CHARS:]) is Purpose.SEARCH


def path_of(call: Call) -> str:
    arguments = call.parsed or {}
    for key in PATH_KEYS:
        if key in arguments and isinstance(path := arguments[key], str):
            return path
    return ""


def strings_in(call: Call) -> Iterator[tuple[str, str]]:
    """Every string among its arguments, with the key that it stands under."""
    waiting: list[tuple[str, object]] = [
        ("", call.arguments if call.parsed is None else call.parsed)
    ]
    while waiting:
        key, value = waiting.pop()
        if isinstance(value, str):
            yield key, value
        elif isinstance(value, dict):
            waiting += reversed(value.items())
        elif isinstance(value, list):
            waiting += [(key, element) for element in reversed(value)]


def named_by(call: Call, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(call.name, pattern) for pattern in patterns)


def brief(call: Call, chars: int) -> str:
    """The call on one line: its name and its short arguments, or else the opening of a long one."""
    if call.parsed is None:
        return f"{call.name} {opening(call.arguments, chars)}"
    said = [part for key, value in call.parsed.items() for part in _said(key, value)]
    lead = path_of(call) or _command_of(call)
    short = [part for part in said if len(part) <= chars and "\n" not in part]
    if lead and lead not in short:
        return f"{call.name} {opening(lead, min(chars, OPENING_CHARS))}"
    parts = dict.fromkeys([lead, *short] if lead else short or said)
    return f"{call.name} {opening(' · '.join(parts), chars)}".rstrip()


def _said(key: str, value: object) -> list[str]:
    if value is None or key in UNSAID_KEYS:
        return []
    if isinstance(value, list) and all(isinstance(element, str) for element in value):
        return value
    return [value if isinstance(value, str) else f"{key}={value}"]


def opening(text: str, chars: int) -> str:
    """The start of a text, on one line."""
    line = " ".join(text[:chars].split())
    return f"{line}…" if len(text) > chars else line


@lru_cache(maxsize=1024)
def _purpose_by_name(name: str) -> Purpose:
    name = name.lower()
    return next((purpose for purpose, names in _NAMES.items() if names.search(name)), Purpose.OTHER)


def _command_of(call: Call) -> str:
    arguments = call.parsed or {}
    command = arguments.get("command") or arguments.get("cmd")
    if isinstance(command, list):  # such as ["bash", "-lc", "cat notes.md"]
        command = command[-1]
    return command if isinstance(command, str) else ""
