"""Running figures about a view, from which the policy can tell what a checkpoint would gain.

They follow the new items alone, so deciding against a checkpoint costs next to nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

from foldline.compact.bounds import abridged
from foldline.compact.calls import Purpose, named_by, purpose_of
from foldline.compact.pins import pin_of
from foldline.compact.rules import Rules
from foldline.history import Item, Role, Step, steps_of

# A result that comes again after more steps than this is taken for news.
REMEMBERED_OUTCOMES = 32
# An item's count covers its reasoning too, so arguments are reckoned by their length.
CHARS_PER_TOKEN = 4


class Ledger(NamedTuple):
    loose: int = 0
    """About how many tokens any checkpoint may fold."""
    spared: int = 0
    """And how many more, once the conversation has outgrown its window."""
    newest: int = 0
    """How many of all those belong to the newest step, which stays if it can."""
    firm: int = 0
    """Of the tokens since the checkpoint, those that would stay and have to be cached anew."""
    quotable: int = 0
    """And those of calls and of file reads, which later calls quote."""
    steps: int = 0
    """Since the checkpoint."""
    outcomes: tuple[int, ...] = ()
    """A hash of the calls and the results of each of the latest of those steps."""

    def extended(
        self, history: Sequence[Item], shown: Sequence[Item], rules: Rules, has_tools: bool
    ) -> Ledger:
        """Account for the last items of the history, which are `shown` like this."""
        ledger = self
        position = start = len(history) - len(shown)
        for step in steps_of(history, start):
            ledger = ledger._with_messages(shown[position - start : step.start - start], has_tools)
            size = sum([item.tokens for item in shown[step.start - start : step.end - start]])
            ledger, position = ledger._with_step(history, step, size, rules, has_tools), step.end
        return ledger._with_messages(shown[position - start :], has_tools)

    def _with_messages(self, messages: Sequence[Item], has_tools: bool) -> Ledger:
        """Those before the first step are the task, which no checkpoint touches."""
        if not (messages and (self.steps or self.newest or self.spared)):
            return self
        firm = self.firm + sum([item.tokens for item in messages])
        observed = 0 if has_tools else sum([i.tokens for i in messages if i.role is Role.USER])
        return self._replace(
            spared=self.spared + observed, newest=self.newest + observed, firm=firm
        )

    def _with_step(
        self, history: Sequence[Item], step: Step, size: int, rules: Rules, has_tools: bool
    ) -> Ledger:
        loose, spared = _foldable(history, step, size, rules, has_tools)
        outcome = (_outcome(history, step),) if step.end > step.middle else ()
        return Ledger(
            self.loose + loose,
            self.spared + spared,
            loose + spared,
            self.firm + size - loose,
            self.quotable + _quotable(history, step),
            self.steps + 1,
            (*self.outcomes, *outcome)[-REMEMBERED_OUTCOMES:],
        )


def _quotable(history: Sequence[Item], step: Step) -> int:
    pairs = step.pairs(history)
    reads = [history[p].tokens for call, p in pairs if purpose_of(call) is Purpose.READ]
    return sum(reads) + sum([len(call.arguments) for call, _ in pairs]) // CHARS_PER_TOKEN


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
