"""New results may shrink once, on entry, where that costs no cache."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from operator import is_

from foldline.compact.bounds import Shortened, abridged, bounded, receipt
from foldline.compact.calls import Purpose, brief, named_by, purpose_of
from foldline.compact.pins import pin_of
from foldline.compact.pointers import SHORTEST_RUN_CHARS, Source, pointed
from foldline.compact.rereads import Reads, is_notice
from foldline.compact.rules import Mechanism, Rules
from foldline.compact.view import Slot, View, chars_in
from foldline.history import Call, Item, Role, Step, split_lines, steps_of

LABEL_CHARS = 40


@dataclass(frozen=True)
class Limits:
    """What a checkpoint asks of the items that it keeps, by position."""

    caps: Mapping[int, int] = field(default_factory=dict)
    receipts: Collection[int] = ()


class Admission:
    """Extends a view to the end of a history, and leaves the one it started from as it was."""

    def __init__(self, view: View, history: Sequence[Item], rules: Rules, limits: Limits) -> None:
        self._history, self._rules, self._limits = history, rules, limits
        self._reads = Reads(history)
        self.slots, self.sightings, self.tally = (
            list(view.slots),
            view.sightings,
            Counter(view.tally),
        )

    def admit(self, start: int) -> None:
        for step in steps_of(self._history, start):
            self.slots += map(self._as_it_is, range(start, step.middle))
            self._admit_results(step)
            start = step.end
        self.slots += map(self._as_it_is, range(start, len(self._history)))

    def _admit_results(self, step: Step) -> None:
        history, remark = self._history, self._rules.remark
        calls = {position: call for call, position in step.pairs(history)}
        results = range(step.middle, step.end)
        last = max((position for position in results if not history[position].rigid), default=None)
        for position in results:
            note = remark(history, step) if remark and position == last else ""
            self.slots.append(self._result(position, calls.get(position), note and f"\n\n{note}"))

    def _as_it_is(self, position: int) -> Slot:
        """An item in full, unless the window has no room for that."""
        item, cap = self._history[position], self._limits.caps.get(position)
        if cap is None or item.rigid:
            return Slot(position)
        if item.role is Role.ASSISTANT:
            return Slot(position, abridged(item, cap))
        return self._slot(position, self._within(item, split_lines(item.text), cap, ""))

    def _result(self, position: int, call: Call | None, note: str) -> Slot:
        item, rules = self._history[position], self._rules
        if call is None or item.rigid:
            return self._as_it_is(position)
        if position in self._limits.receipts:
            self.tally["receipts"] += 1
            return Slot(position, receipt(item) + note, attachment=False)
        purpose = purpose_of(call)
        spared = (
            purpose is Purpose.RECALL
            or named_by(call, rules.exempt_tools)
            or pin_of(call, position, rules) is not None
        )
        caps = [self._limits.caps.get(position)]
        if purpose is not Purpose.RECALL:
            caps.append(rules.max_item_tokens)
        # Agents edit against what they read, so a file stays whole until the window needs its room.
        if rules.use(Mechanism.INLINE_BUDGET) and not spared and purpose is not Purpose.READ:
            caps.append(rules.inline_tokens + item.hidden_tokens)
        cap = min((cap for cap in caps if cap is not None), default=None)
        if is_notice(item):
            note = self._reread(call, position, cap) + note
        shown = lines = split_lines(item.text)
        pointable = rules.use(Mechanism.POINTERS) and len(item.text) >= SHORTEST_RUN_CHARS
        if pointable and not spared:
            shown = pointed(lines, self.sightings, item.ref, in_one_piece=purpose is Purpose.READ)
            self.tally["pointers"] += shown != lines
        shortened = self._within(item, shown, cap, note)
        if pointable and any(map(is_, shortened.lines, lines, strict=False)):
            source = Source(f"`{brief(call, LABEL_CHARS)}`", list(map(hash, shortened.lines)))
            self.sightings = self.sightings.adding(source)
        return self._slot(position, shortened)

    def _within(self, item: Item, shown: list[str], cap: int | None, note: str) -> Shortened:
        if cap is None or item.tokens <= cap:
            return Shortened(shown, "".join(shown) + note)
        shortened = bounded(item, shown, cap, note)
        self.tally["bounded"] += shortened.lines is not shown or not shortened.attachment
        return shortened

    def _slot(self, position: int, shortened: Shortened) -> Slot:
        if shortened.text == self._history[position].text:
            return Slot(position)
        return Slot(position, shortened.text, shortened.attachment)

    def _reread(self, call: Call, notice: int, cap: int | None) -> str:
        """What to add to a notice that points to an earlier read, if that is out of sight."""
        meant = self._reads.meant_by(call, notice)
        if meant is None:
            return ""
        at = bisect_left(self.slots, meant, key=lambda slot: slot.position)
        if self.slots[at : at + 1] == [Slot(meant)]:
            return ""
        read = self._history[meant]
        note = f"\n[foldline: that earlier read is no longer shown in full; it is {read.ref}]"
        if read.attachment or read.tokens > min(cap or read.tokens, self._rules.inline_tokens) // 2:
            return note
        return f"{note}\n{read.text}"


def admit(
    view: View, history: Sequence[Item], rules: Rules, has_tools: bool, limits: Limits | None = None
) -> View:
    if view.length == len(history):
        return view
    admission = Admission(view, history, rules, limits or Limits())
    admission.admit(view.length)
    added = admission.slots[len(view.slots) :]
    return View(
        admission.slots,
        len(history),
        view.cut,
        +admission.tally,
        view.ledger.extended(history, [slot.item(history) for slot in added], rules, has_tools),
        admission.sightings,
        view.shelf,
        view.chars + chars_in(added),
    )
