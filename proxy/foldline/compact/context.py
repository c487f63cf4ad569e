"""One history on its way to the model: its view, its size, and the ways to make it smaller."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from msgspec import structs

from foldline.compact.admit import admit
from foldline.compact.budget import Budget, calibration
from foldline.compact.fold import fold
from foldline.compact.policy import TARGET_SHARE, Cause, Signals, cause_to_fold
from foldline.compact.rules import Rules
from foldline.compact.state import Checkpoint, FoldState
from foldline.compact.view import View
from foldline.history import Item, settled_length

RECOVERY_STEPS = 4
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

    @cached_property
    def view(self) -> View:
        view, checkpoint = self.earlier, self.state.checkpoint
        if view is None:
            view = fold(self.history, checkpoint, self.has_tools) if checkpoint else View()
        return admit(view, self.history, self.rules)

    @cached_property
    def items(self) -> list[Item]:
        return self.view.items(self.history)

    @cached_property
    def counted(self) -> int:
        """The size of the request by the local count."""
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
        limit = self.budget.limit
        return None if limit is None else int(limit / self.ratio) - self.counted

    @property
    def fits(self) -> bool:
        return self.spare is None or self.spare >= 0

    def due(self, signals: Signals) -> Cause | None:
        limit = self.budget.limit
        return cause_to_fold(self.rules.policy, signals, self.projected / limit if limit else 0)

    def checkpointed(self, cause: Cause, notes: str = "") -> "Context | None":
        smaller = self._folded(0, notes)
        return smaller if smaller.counted < self.counted * (1 - LEAST_SAVING) else None

    def reduced(self, severity: int, notes: str = "") -> "Context | None":
        """Recovery step `severity`, from 1 to RECOVERY_STEPS, for a request that is too large."""
        smaller = self._folded(severity, notes)
        return smaller if smaller.counted < self.counted else None

    def measured(self, reported: int) -> "Context":
        """This context, calibrated by what the endpoint counted for it."""
        state = structs.replace(self.state, counted=self.counted, reported=reported)
        return replace(self, state=state, earlier=self.view)

    def left_out(self, start: int = 0) -> list[Item]:
        """The originals, from `start` on, that the model does not see whole."""
        whole = {slot.position for slot in self.view.slots if slot.text is None}
        return [self.history[p] for p in range(start, len(self.history)) if p not in whole]

    def _folded(self, severity: int, notes: str) -> "Context":
        limit = min(self.budget.limit or self.projected, self.projected) / self.ratio
        room = int((limit - self.budget.fixed) * TARGET_SHARE) >> severity
        at = settled_length(self.history)
        state = structs.replace(self.state, checkpoint=Checkpoint(at, room, severity, notes))
        return replace(self, state=state, earlier=None)
