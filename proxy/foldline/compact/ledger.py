"""Running figures about a view, from which the policy can tell what a checkpoint would gain.

They follow the new items alone, so deciding against a checkpoint costs next to nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from foldline.compact.bounds import abridged
from foldline.compact.calls import Purpose, named_by
from foldline.compact.pins import pin_of
from foldline.compact.rules import Rules
from foldline.history import Item, Role, Step, steps_of

REMEMBERED_OUTCOMES = 32


@dataclass(frozen=True)
class Ledger:
    loose: int = 0
    """About how many tokens any checkpoint may fold."""
    spared: int = 0
    """And how many more, once the conversation has outgrown its window."""
    newest: int = 0
    """How many of all those belong to the newest step, which stays if it can."""
    steps: int = 0
    """Since the checkpoint."""
    outcomes: tuple[int, ...] = ()
    """A hash of the calls and the results of each of the latest of those steps."""

    def extended(
        self, history: Sequence[Item], shown: Sequence[Item], rules: Rules, has_tools: bool
    ) -> "Ledger":
        """Account for the last items of the history, which are `shown` like this."""
        start = len(history) - len(shown)
        loose, spared, newest, steps = self.loose, self.spared, self.newest, self.steps
        outcomes, position = list(self.outcomes), start
        for step in (*steps_of(history, start), Step(*[len(history)] * 3)):
            if steps and not has_tools:
                seen = sum(
                    [i.tokens for i in history[position : step.start] if i.role is Role.USER]
                )
                spared, newest = spared + seen, newest + seen
            if step.start == len(history):
                break
            size = sum([item.tokens for item in shown[step.start - start : step.end - start]])
            free, later = _foldable(history, step, size, rules, has_tools)
            loose, spared, newest, steps = loose + free, spared + later, free + later, steps + 1
            if step.end > step.middle:
                outcomes.append(_outcome(history, step))
            position = step.end
        return Ledger(loose, spared, newest, steps, tuple(outcomes[-REMEMBERED_OUTCOMES:]))


def _foldable(
    history: Sequence[Item], step: Step, size: int, rules: Rules, has_tools: bool
) -> tuple[int, int]:
    """The loose and the spared tokens of a step."""
    calls = step.calls(history)
    if not calls:
        prose = sum(_prose_tokens(item, has_tools) for item in history[step.start : step.middle])
        prose = min(prose, size)
        return prose, 0 if has_tools else size - prose
    if any(pin_of(call, step.start, rules) not in (None, Purpose.PLAN) for call in calls):
        return 0, 0
    return (0, size) if any(named_by(call, rules.exempt_tools) for call in calls) else (size, 0)


def _prose_tokens(reply: Item, has_tools: bool) -> int:
    short = abridged(reply, keep_code=not has_tools)
    if short is None:
        return 0
    return reply.tokens * (len(reply.text) - len(short)) // (len(reply.text) + len(reply.reasoning))


def _outcome(history: Sequence[Item], step: Step) -> int:
    results = (item.ref for item in history[step.middle : step.end])
    return hash((*(call.signature for call in step.calls(history)), *results))
