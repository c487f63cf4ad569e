"""One history on its way to the model: its view, its size, and the ways to make it smaller."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property

from msgspec import structs

from foldline.compact.admit import admit
from foldline.compact.budget import Budget, calibration
from foldline.compact.fold import Fold
from foldline.compact.passages import Shelf
from foldline.compact.policy import Cause, Outlook, Signals, cause_to_fold
from foldline.compact.rules import Policy, Rules
from foldline.compact.state import Checkpoint, FoldState
from foldline.compact.view import View
from foldline.history import Item, Role, settled_length

# Of what could be folded. A checkpoint that frees less is not worth the cache that it voids.
LEAST_SAVING = 0.1


@dataclass(frozen=True)
class Context:
    """Never changes: each step returns another context, or None if it would gain nothing."""

    history: Sequence[Item]
    """Without the leading instructions, and with the hidden rounds in their places."""
    has_tools: bool
    rules: Rules
    budget: Budget
    state: FoldState
    earlier: View | None = None
    """The view of a prefix of this history under the same checkpoint. It only saves work."""
    shelf: Shelf = field(default_factory=Shelf)
    """What another checkpoint has read already. It too only saves work."""

    @cached_property
    def view(self) -> View:
        history, view, checkpoint = self.history, self.earlier, self.state.checkpoint
        if view is None or _splits_a_step(history, view.length):
            view = View()
            if checkpoint:
                at = min(checkpoint.at, len(history))
                while _splits_a_step(history, at):
                    at -= 1
                view = Fold(history[:at], checkpoint, self.rules, self.has_tools).view(self.shelf)
        return admit(view, history, self.rules, self.has_tools)

    @cached_property
    def items(self) -> list[Item]:
        return self.view.items(self.history)

    @cached_property
    def counted(self) -> int:
        """The size of the request by the local count.

        A running total would drift: clients drop old reasoning from items that the view keeps.
        """
        return self.budget.fixed + sum([item.tokens for item in self.items])

    @property
    def ratio(self) -> float:
        return calibration(self.state)

    @property
    def projected(self) -> int:
        """The size of the request as the endpoint is expected to count it."""
        return round(self.counted * self.ratio)

    @property
    def spare(self) -> int | None:
        """How many more tokens would fit, by the local count."""
        return None if self._limit is None else self._limit - self.counted

    @property
    def fits(self) -> bool:
        return self.spare is None or self.spare >= 0

    def due(self, signals: Signals) -> Cause | None:
        return cause_to_fold(self.rules, signals, self._outlook)

    def checkpointed(self, cause: Cause, notes: str = "") -> Context | None:
        outlook = self._outlook
        room = outlook.room
        if cause is Cause.REQUESTED:
            room = min(room, outlook.foldable // 2)
        outgrown = cause is Cause.PRESSURE or self._outgrown
        smaller = self._folded(room, self._limit, 0, notes, outgrown)
        saved = self.counted - smaller.counted
        return (
            smaller if saved > LEAST_SAVING * (outlook.foldable - outlook.ledger.newest) else None
        )

    def reduced(self, severity: int, notes: str = "") -> Context | None:
        """Recovery step `severity`, from 1 to RECOVERY_STEPS, for a request that is too large."""
        limit = min(self._limit or self.counted, self.counted)
        ledger = self.view.ledger
        outlook = self._outlook._replace(limit=limit, foldable=ledger.loose + ledger.spared)
        smaller = self._folded(outlook.room * 2, limit, severity, notes, outgrown=True)
        return smaller if smaller.counted < self.counted else None

    def measured(self, reported: int) -> Context:
        """This context, calibrated by what the endpoint counted for it."""
        state = structs.replace(self.state, counted=self.counted, reported=reported)
        measured = copy(self)  # unlike `replace`, it keeps the view, the items and their size
        vars(measured)["state"] = state
        return measured

    def folded_run(self) -> list[Item]:
        """The originals that the digest stands for, with the orders between them."""
        return list(self.history[: self.view.cut])

    def summarised(self, summary: str) -> Context | None:
        """This context with a model's account of the folded run, if that makes it smaller."""
        if self.state.checkpoint is None or not summary.strip():
            return None
        other = self._under(structs.replace(self.state.checkpoint, summary=summary))
        return other if other.counted < self.counted else None

    def left_out(self, start: int = 0) -> list[Item]:
        """The originals, from `start` on, that the model does not see whole."""
        whole = {slot.position for slot in self.view.slots if slot.text is None}
        return [self.history[p] for p in range(start, len(self.history)) if p not in whole]

    @property
    def _limit(self) -> int | None:
        limit = self.budget.limit
        return None if limit is None else int(limit / self.ratio)

    @property
    def _outgrown(self) -> bool:
        return bool(self.state.checkpoint and self.state.checkpoint.outgrown)

    @property
    def _outlook(self) -> Outlook:
        ledger, policy, last = self.view.ledger, self.rules.policy, self.state.checkpoint
        outlook = Outlook(self.counted, self._limit, ledger.loose, ledger, last, policy)
        if not (self._outgrown or outlook.pressed):
            return outlook
        # Without tools, user messages are folded from here on, and that only to hold the window.
        if policy is Policy.ADAPTIVE and not self.has_tools:
            policy = Policy.BUDGET_PRESSURE
        return outlook._replace(foldable=ledger.loose + ledger.spared, policy=policy)

    def _folded(
        self, room: int, limit: int | None, severity: int, notes: str, outgrown: bool
    ) -> Context:
        at = settled_length(self.history)
        checkpoint = Checkpoint(at, room, severity, notes, outgrown=outgrown)
        if limit is not None:
            beside = self.budget.fixed + sum([item.tokens for item in self.history[at:]])
            checkpoint = structs.replace(checkpoint, limit=limit - beside)
        return self._under(checkpoint)

    def _under(self, checkpoint: Checkpoint) -> Context:
        state = structs.replace(self.state, checkpoint=checkpoint)
        return replace(self, state=state, earlier=None, shelf=self.view.shelf)


def _splits_a_step(history: Sequence[Item], at: int) -> bool:
    if not 0 < at < len(history):
        return False
    before, after = history[at - 1].role, history[at].role
    return before is after is Role.ASSISTANT or (after is Role.RESULT and before in _IN_STEPS)


_IN_STEPS = (Role.ASSISTANT, Role.RESULT)
