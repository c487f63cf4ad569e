"""A checkpoint: old steps give way to a digest.

It works from the originals, whatever was folded before. So there is one digest, no pointer
outlives its target, and what an earlier checkpoint left out can come back when it is in use again.
"""

from collections.abc import Sequence
from dataclasses import replace

from foldline.compact.calls import named_by
from foldline.compact.digest import Digest
from foldline.compact.held import Held
from foldline.compact.ledger import Ledger
from foldline.compact.passages import Library, Shelf
from foldline.compact.pins import pinned
from foldline.compact.recent import count_recent, show_recent
from foldline.compact.rules import Rules
from foldline.compact.state import RECOVERY_STEPS, Checkpoint
from foldline.compact.view import Slot, View, chars_in
from foldline.history import Item, Role, Step, steps_of

# Of the room. A token of digest spares more recalls than one of a whole step, but the model also
# needs to see what it has just been doing.
RECENT_SHARE = 0.2
# A larger digest takes over 25 ms to write. What room is left goes to the recent steps.
LARGEST_DIGEST_TOKENS = 28_000
# Of the space that the orders leave. Larger pins would leave too little to work in.
LARGEST_PINNED_SHARE = 0.75
# Of what the pins leave. Bridges only please strict templates, so the work comes first.
LARGEST_BRIDGE_SHARE = 0.25
# Of the space, whatever room was asked for: the rest is for the turns until the next checkpoint.
LARGEST_ROOM_SHARE = 0.5
# The digest's opening and closing lines, with the step that carries them.
BARE_DIGEST_TOKENS = 250


class Fold:
    def __init__(
        self, history: Sequence[Item], checkpoint: Checkpoint, rules: Rules, has_tools: bool
    ) -> None:
        self._history, self._checkpoint, self._rules = history, checkpoint, rules
        self._has_tools = has_tools
        self._steps = _foldable_steps(history, observations=checkpoint.outgrown and not has_tools)
        self._pairs = [pair for step in self._steps for pair in step.pairs(history)]
        inside = {p for step in self._steps for p in range(step.start, step.end)}
        self._orders = [p for p in range(len(history)) if p not in inside]
        self._space = max(checkpoint.limit - sum([history[p].tokens for p in self._orders]), 0)

    def view(self, shelf: Shelf) -> View:
        history, steps, checkpoint = self._history, self._steps, self._checkpoint
        room = min(checkpoint.room, int(self._space * LARGEST_ROOM_SHARE)) >> checkpoint.severity
        for_recent = max(int(room * RECENT_SHARE), room - LARGEST_DIGEST_TOKENS)
        first = len(steps) - count_recent(history, steps, for_recent)
        held, space = self._held(steps[:first])
        recent = None
        if steps:
            reserve = BARE_DIGEST_TOKENS if first else 0
            recent = show_recent(
                history, steps[first:], self._rules, self._has_tools, space - reserve
            )
        if recent is None:
            first, recent = len(steps), View(length=len(history))
            held, space = self._held(steps)
        cut = len(history) - len(recent.slots)
        taken = sum([item.tokens for item in recent.items(history)])
        taken -= sum([history[p].tokens for p in self._orders if p >= cut])

        before = held.tokens
        carrier = held.carrier(steps[:first], space - taken) if first else None
        most = space - taken - (held.tokens - before)
        held.slots.update({p: Slot(p) for p in self._orders if p < cut})
        slots = [*sorted(held.slots.values()), *recent.slots]
        library = Library(shelf)
        digest = Digest(
            history, steps[:first], steps[first:], checkpoint, self._rules, self._has_tools, library
        )
        loose = recent.ledger.loose
        if carrier is not None:
            tokens = min(room - min(taken, for_recent), LARGEST_DIGEST_TOKENS)
            at = slots.index(held.slots[carrier])
            slots[at] = digest.carried(carrier, slots, tokens, most)
            loose += slots[at].item(history).tokens
        elif checkpoint.notes or any(held.slots.get(p) != Slot(p) for p in range(cut)):
            _post(digest.signpost(), slots, history, cut)
        spared = recent.ledger.spared + self._spared(slots[: len(held.slots)])
        ledger = Ledger(loose, spared, recent.ledger.newest)
        return replace(
            recent,
            slots=slots,
            ledger=ledger,
            shelf=library.shelf(),
            cut=cut,
            chars=chars_in(slots),
        )

    def _held(self, folded: Sequence[Step]) -> tuple[Held, int]:
        """The pins and bridges among these steps, and the space that they leave."""
        history, checkpoint, rules = self._history, self._checkpoint, self._rules
        pins = pinned(self._pairs, rules) | self._exempt()
        held = Held(history)
        held.pin(folded, pins, rules.max_item_tokens, None)
        if (
            checkpoint.severity == RECOVERY_STEPS
            or held.tokens > self._space * LARGEST_PINNED_SHARE
        ):
            held = Held(history)
            held.pin(
                folded, pins, rules.max_item_tokens, self._space >> max(checkpoint.severity, 1)
            )
        left = self._space - held.tokens
        most = int(left * LARGEST_BRIDGE_SHARE) >> checkpoint.severity
        keep_code = not self._has_tools and not checkpoint.outgrown
        held.bridge(folded, most if checkpoint.outgrown else None, keep_code=keep_code)
        return held, max(self._space - held.tokens, 0) >> checkpoint.severity

    def _spared(self, old: Sequence[Slot]) -> int:
        """What stays in the folded run only because the window has not been outgrown."""
        history = self._history
        if self._checkpoint.outgrown or not old:
            return 0
        if not self._has_tools:
            return sum([s.item(history).tokens for s in old if s.position >= self._steps[0].start])
        return sum([history[p].tokens for p in self._exempt() if p <= old[-1].position])

    def _exempt(self) -> set[int]:
        """The results that are left whole until the window needs their room."""
        names = self._rules.exempt_tools
        if self._checkpoint.outgrown or not names:
            return set()
        return {position for call, position in self._pairs if named_by(call, names)}


def _foldable_steps(history: Sequence[Item], *, observations: bool) -> list[Step]:
    """The steps. Without tools, the user messages after a reply stand in for its results."""
    steps = list(steps_of(history))
    if not observations:
        return steps
    task = next((p for p, item in enumerate(history) if item.role is Role.USER), 0)
    for at, (start, middle, end) in enumerate(steps):
        if end == middle > task:
            while end < len(history) and history[end].role is Role.USER:
                end += 1
            steps[at] = Step(start, middle, end)
    return steps


def _post(signpost: str, slots: list[Slot], history: Sequence[Item], cut: int) -> None:
    """Where no step can carry a digest, add foldline's own few words to the least harmful item."""
    for role, end in (
        (Role.ASSISTANT, cut),
        (Role.RESULT, len(history)),
        (Role.USER, len(history)),
    ):
        for at, slot in reversed(list(enumerate(slots))):
            item = slot.item(history)
            if item.role is role and slot.position < end and not item.rigid and not item.calls:
                slots[at] = slot._replace(text=f"{item.text}\n\n{signpost}")
                return
