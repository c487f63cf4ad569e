"""New results may shrink once, on entry, where that costs no cache."""

from collections.abc import Sequence

from foldline.compact.rules import Mechanism, Rules
from foldline.compact.view import Slot, View
from foldline.history import Item, Role, split_lines


def admit(view: View, history: Sequence[Item], rules: Rules) -> View:
    slots = list(view.slots)
    for position in range(view.length, len(history)):
        item = history[position]
        over = item.role is Role.RESULT and item.tokens > rules.inline_tokens and not item.rigid
        shrink = over and Mechanism.INLINE_BUDGET not in rules.disabled
        slots.append(Slot(position, bounded(item, rules.inline_tokens) if shrink else None))
    return View(slots, len(history))


def bounded(item: Item, tokens: int) -> str:
    lines = split_lines(item.text)
    kept = len(lines) * tokens // item.tokens // 2
    gap = f"\n[foldline: lines {kept + 1}-{len(lines) - kept} of {len(lines)} are in {item.ref}]\n"
    return "".join([*lines[:kept], gap, *lines[len(lines) - kept :]])
