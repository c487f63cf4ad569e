"""Folding makes a model search again, and searching again forces the next fold. This ends that."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from foldline.guards import web
from foldline.guards.names import listed, spelled, unprefixed
from foldline.guards.steps import steps_back
from foldline.history import Call, Item, Role, Step

# The last reply of the budget passes, so that a model which insists is never locked out.
BUDGET = 5
TERMINAL_TOOLS = frozenset(
    {"submit_report", "finalize_answer", "finish_planning", "final_answer", "attempt_completion"}
    | {"submit", "submit_answer", "submit_final_result", "finish"}
)
_REMINDER = re.compile(r"<(system[-_]reminder)>(?:(?!</\1>).)*+</\1>", re.DOTALL)


class Repeats(StrEnum):
    """What becomes of a repeated search."""

    REWRITE = "rewrite"
    REJECT = "reject"
    OFF = "off"


class Ruling(NamedTuple):
    in_a_row: int
    """How many replies have been held since the model last moved on."""
    held: Mapping[int, Item] = {}
    """The earlier result, by the place of the call that asks for it again."""
    passed: int = 0
    """How many repeats get through."""


@dataclass(frozen=True)
class SearchGuard:
    mode: Repeats = Repeats.REWRITE
    search_tools: tuple[str, ...] = ()
    terminal_tools: tuple[str, ...] = ()

    def watches(self, tool: str) -> bool:
        return self.mode is not Repeats.OFF and (self._knows(tool) or web.named_as_any_search(tool))

    def rule(
        self,
        calls: Sequence[Call],
        history: Sequence[Item],
        tools: Sequence[Item],
        in_a_row: int,
        *,
        must_pass: bool = False,
    ) -> Ruling:
        """Judge a reply against the agent's own history, where every result is one that it got."""
        searches = {at: s for at, call in enumerate(calls) if (s := self._search(call, tools))}
        if not searches:
            return Ruling(in_a_row if calls else 0)
        results = self._results(set(searches.values()), history, tools)
        repeats = {at: results[search] for at, search in searches.items() if search in results}
        if not repeats:
            return Ruling(0)
        if must_pass or in_a_row >= BUDGET - 1 or any(map(self._is_terminal, calls)):
            return Ruling(in_a_row, passed=len(repeats))
        return Ruling(in_a_row + 1, repeats)

    def _knows(self, tool: str) -> bool:
        return web.named_as_web_search(tool) or listed(tool, self.search_tools)

    def _is_terminal(self, call: Call) -> bool:
        name = call.name
        return spelled(unprefixed(name)) in TERMINAL_TOOLS or listed(name, self.terminal_tools)

    def _search(self, call: Call, tools: Sequence[Item]) -> web.Search | None:
        if not self.watches(call.name):
            return None
        told = "" if self._knows(call.name) else _description(call.name, tools)
        return None if told and not web.speaks_of_the_web(told) else web.search_of(call)

    def _results(
        self, wanted: set[web.Search], history: Sequence[Item], tools: Sequence[Item]
    ) -> dict[web.Search, Item]:
        """The newest success of each of these searches."""
        names = {search.tool for search in wanted}
        # Of a bare `search` that has no description, only the result tells what was searched.
        vague = {name for name in names if not (self._knows(name) or _description(name, tools))}
        results: dict[web.Search, Item] = {}
        for step in _since_the_user_spoke(history):
            for call, at in step.pairs(history):
                search = web.search_of(call) if call.name in names else None
                if search is None or search not in wanted or not web.succeeded(search, history[at]):
                    continue
                if call.name not in vague or web.speaks_of_the_web(history[at].text):
                    results.setdefault(search, history[at])
        return results


def _since_the_user_spoke(history: Sequence[Item]) -> Iterator[Step]:
    """Newest first. The world may have changed while a finished reply waited for its user."""
    end = len(history)
    for step in steps_back(history, end):
        if not step.calls(history) and any(map(_is_the_users, history[step.end : end])):
            return
        yield step
        end = step.start


def _is_the_users(item: Item) -> bool:
    return item.role is Role.USER and bool(item.attachment or _REMINDER.sub("", item.text).strip())


def _description(name: str, tools: Sequence[Item]) -> str:
    defined = json.loads(next((tool.text for tool in tools if tool.call_id == name), "{}"))
    return str(defined.get("function", defined).get("description") or "")
