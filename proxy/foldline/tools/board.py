"""`foldline_board`: the model's list of tasks, which stays in sight after every fold."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct, structs

from foldline.history import Call, Tool
from foldline.tools.recall import BadArguments

# The board is part of every digest. Filled to these limits it takes about 2,500 tokens.
MOST_TASKS, DESCRIPTION_CHARS = 40, 200
MOST_OWNERS, OWNER_CHARS = 5, 32


class State(StrEnum):
    """Any move between these is legal."""

    OPEN = "open"
    IN_PROGRESS = "in_progress"
    RESOLVED = "resolved"
    CANCELLED = "cancelled"


class Phase(StrEnum):
    PLANNING = "planning"
    EXECUTION = "execution"


BOARD = Tool(
    "foldline_board",
    "Keep a task board that stays visible when this conversation is folded. `add` tasks by their "
    "`descriptions`; `update` the `state` or `owners` of the task with an `id`; `finish_planning` "
    "once the plan is complete.",
    {
        "type": "object",
        "properties": {
            "action": {"type": "string", "enum": ["add", "update", "finish_planning"]},
            "descriptions": {"type": "array", "items": {"type": "string"}},
            "id": {"type": "string"},
            "state": {"type": "string", "enum": [state.value for state in State]},
            "owners": {"type": "array", "items": {"type": "string"}},
            "replace_owners": {"type": "boolean"},
        },
        "required": ["action"],
    },
)


class Task(Struct, frozen=True, omit_defaults=True):
    id: str
    description: str
    phase: Phase
    """That of its last write, which may be shown long after the phase has changed."""
    state: State = State.OPEN
    owners: tuple[str, ...] = ()

    def __str__(self) -> str:
        owners = f"; owners: {', '.join(self.owners)}" if self.owners else ""
        return f"{self.id} [{self.state}] {self.description} (written in {self.phase}{owners})"


class Board(Struct, frozen=True, omit_defaults=True):
    tasks: tuple[Task, ...] = ()
    phase: Phase = Phase.PLANNING

    def shown(self, tasks: tuple[Task, ...] | None = None) -> str:
        """The totals, and these tasks or else all."""
        states = [task.state for task in self.tasks if task.state is not State.CANCELLED]
        totals = f"{states.count(State.RESOLVED)} of {len(states)} resolved"
        heading = f"[foldline: task board, in {self.phase}, {totals}]"
        return "\n".join([heading, *map(str, self.tasks if tasks is None else tasks)])


class Written(NamedTuple):
    board: Board
    answer: str


def write(board: Board, call: Call) -> Written:
    given = call.parsed or {}
    match given.get("action"):
        case "add":
            return _add(board, given)
        case "update":
            return _update(board, given)
        case "finish_planning" if board.tasks:
            board = structs.replace(board, phase=Phase.EXECUTION)
            return Written(board, board.shown())
        case "finish_planning":
            raise BadArguments("The board is empty: add the tasks first.")
    raise BadArguments('Give an "action": add, update or finish_planning.')


def finishes_planning(call: Call) -> bool:
    return call.name == BOARD.name and (call.parsed or {}).get("action") == "finish_planning"


def _add(board: Board, given: Mapping[str, Any]) -> Written:
    descriptions = _lines(given.get("descriptions") or given.get("description"), DESCRIPTION_CHARS)
    if not descriptions:
        raise BadArguments('Give the "descriptions" of the tasks to add.')
    tasks = {task.description: task for task in board.tasks}
    owners = _owners((), given)
    for text in descriptions:
        tasks.setdefault(text, Task(f"t{len(tasks) + 1}", text, board.phase, owners=owners))
    if len(tasks) > MOST_TASKS:
        raise BadArguments(f"The board holds at most {MOST_TASKS} tasks.")
    board = structs.replace(board, tasks=tuple(tasks.values()))
    return Written(board, board.shown(tuple(tasks[text] for text in descriptions)))


def _update(board: Board, given: Mapping[str, Any]) -> Written:
    old = next((task for task in board.tasks if task.id == given.get("id")), None)
    if old is None:
        known = ", ".join(task.id for task in board.tasks) or "none yet"
        raise BadArguments(f'Give the "id" of a task: {known}.')
    try:
        state = State(given.get("state") or old.state)
    except ValueError:
        raise BadArguments(f'A "state" is one of: {", ".join(State)}.') from None
    owners = _owners(() if given.get("replace_owners") is True else old.owners, given)
    new = structs.replace(old, state=state, owners=owners, phase=board.phase)
    board = structs.replace(board, tasks=tuple(new if t is old else t for t in board.tasks))
    return Written(board, board.shown((new,)))


def _owners(kept: tuple[str, ...], given: Mapping[str, Any]) -> tuple[str, ...]:
    owners = tuple(dict.fromkeys([*kept, *_lines(given.get("owners"), OWNER_CHARS)]))
    if len(owners) > MOST_OWNERS:
        raise BadArguments(f"A task has at most {MOST_OWNERS} owners.")
    return owners


def _lines(value: object, chars: int) -> list[str]:
    """One text or a list of them, each on one line and fit to be stored."""
    texts: list[Any] = value if isinstance(value, list) else [value or ""]
    if not all(isinstance(text, str) and len(text) <= chars for text in texts):
        raise BadArguments(f"Give plain texts of at most {chars} characters.")
    lines = (" ".join(text.encode(errors="replace").decode().split()) for text in texts)
    return list(dict.fromkeys(filter(None, lines)))
