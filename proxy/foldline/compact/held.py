"""The few steps of a folded run that stay in the view: pins, bridges and the digest's carrier."""

from collections.abc import Iterator, Sequence

from foldline.compact.bounds import MARKER_TOKENS, abridged, bounded, level, stub
from foldline.compact.view import Slot
from foldline.history import Item, Role, Step, split_lines

# Keeping two user messages apart is not worth a longer reply than this.
LARGEST_BRIDGE_TOKENS = 1000
# A pinned result that is cut to less says nothing.
SMALLEST_PIN_TOKENS = 200


class Held:
    def __init__(self, history: Sequence[Item]) -> None:
        self._history = history
        self.slots: dict[int, Slot] = {}

    @property
    def tokens(self) -> int:
        return self._size(list(self.slots.values()))

    def pin(self, steps: Sequence[Step], pins: set[int], cap: int | None, most: int | None) -> None:
        """Hold the steps that have one of these results: the newest that fit in `most` tokens."""
        history, kept = self._history, list[int]()
        lasting = {position for position, item in enumerate(history) if item.lasting}
        for step in reversed(steps):
            if lasting and not lasting.isdisjoint(range(step.start, step.end)):
                self._hold(self._bare(step))
            results = [p for p in range(step.middle, step.end) if p in pins]
            if results and most is not None:
                bare = self._size(self._bare(step))
                if bare + SMALLEST_PIN_TOKENS * (len(kept) + len(results)) > most:
                    continue
                most -= bare
            if results:
                self._hold(self._bare(step))
                kept += results
        if most is not None and (fair := level([history[p].tokens for p in kept], most)):
            cap = min(cap or fair, fair)
        self._hold([self._capped(position, cap) for position in kept])

    def bridge(self, steps: Sequence[Step], most: int | None, *, keep_code: bool) -> None:
        """Hold a reply before each user message, since strict chat templates want them in turns.

        One missing bridge fails such a template as surely as many, so all fit in `most` or none.
        """
        slots: list[Slot] = []
        for stretch in self._between_user_messages(steps):
            if stretch[-1].middle == stretch[-1].end:
                bridge = self._bare(stretch[-1], keep_code=keep_code)
            elif not any(step.start in self.slots for step in stretch):
                bridge = self._bare(min(stretch, key=self._bare_estimate))
            else:
                continue
            if most is None or self._size(bridge) <= LARGEST_BRIDGE_TOKENS:
                slots += bridge
        if most is None or self._size(slots) <= most:
            self._hold(slots)

    def carrier(self, steps: Sequence[Step], most: int) -> int | None:
        """Hold the step that can carry the digest most cheaply, and give its result's position.

        What follows the digest leaves the prompt cache with it, so that counts as cost too.
        """
        history, options, after = self._history, [], 0
        for step, end in zip(
            steps[::-1], [steps[-1].end, *(s.start for s in steps[:0:-1])], strict=True
        ):
            after += sum([item.tokens for item in history[step.end : end]])
            size = 0 if step.start in self.slots else self._bare_estimate(step)
            hosts = [p for p in range(step.middle, step.end) if self._is_replaceable(p)]
            if hosts and size <= most:
                options.append((size + after, -hosts[-1], step))
            if step.start in self.slots:
                after += self._size([self.slots[p] for p in range(step.start, step.end)])
            if options and after >= options[0][0]:
                break
        if not options:
            return None
        _, host, step = min(options)
        if step.start not in self.slots:
            self._hold(self._bare(step, keep_code=True))
        return -host

    def _is_replaceable(self, position: int) -> bool:
        item, slot = self._history[position], self.slots.get(position)
        return not item.rigid and (slot is None or slot.text == stub(item))

    def _between_user_messages(self, steps: Sequence[Step]) -> Iterator[Sequence[Step]]:
        history, first = self._history, 0
        for last, step in enumerate(steps, 1):
            if step.end < len(history) and history[step.end].role is not Role.ASSISTANT:
                yield steps[first:last]
                first = last

    def _bare(self, step: Step, *, keep_code: bool = False) -> list[Slot]:
        """A step with its calls as they were, and no more of the rest than tells where it is."""
        history = self._history
        prose = not step.calls(history)
        replies = [
            Slot(p, abridged(history[p], keep_code=keep_code) if prose else None)
            for p in range(step.start, step.middle)
        ]
        results = [
            Slot(p) if history[p].rigid else Slot(p, stub(history[p]), attachment=False)
            for p in range(step.middle, step.end)
        ]
        return replies + results

    def _bare_estimate(self, step: Step) -> int:
        items = self._history[step.start : step.end]
        return sum(
            [i.tokens if i.rigid or i.role is Role.ASSISTANT else MARKER_TOKENS for i in items]
        )

    def _capped(self, position: int, cap: int | None) -> Slot:
        item = self._history[position]
        if cap is None or item.tokens <= cap or item.rigid:
            return Slot(position)
        _, text, attachment = bounded(item, split_lines(item.text), cap)
        return Slot(position, text, attachment)

    def _hold(self, slots: list[Slot]) -> None:
        self.slots.update({slot.position: slot for slot in slots})

    def _size(self, slots: list[Slot]) -> int:
        return sum([slot.item(self._history).tokens for slot in slots])
