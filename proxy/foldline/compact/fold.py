"""A checkpoint: old steps give way to a digest."""

from collections.abc import Sequence

from foldline.compact.admit import bounded
from foldline.compact.state import Checkpoint
from foldline.compact.view import Slot, View
from foldline.history import Item, Role, run_reference, steps_of


def fold(history: Sequence[Item], checkpoint: Checkpoint, has_tools: bool) -> View:
    history = history[: checkpoint.at]
    steps = list(steps_of(history))
    observed = Role.RESULT if has_tools else Role.USER
    first = steps[0].start if steps else len(history)
    foldable = [
        p for p in range(first, len(history)) if history[p].role in (Role.ASSISTANT, observed)
    ]
    size = sum(item.tokens for item in history)
    cut = first
    for step in steps[1:]:
        if size <= checkpoint.room:
            break
        size -= sum(history[p].tokens for p in foldable if cut <= p < step.start)
        cut = step.start
    gone = {p for p in foldable if p < cut}
    texts: dict[int, str] = {}
    carrier = next((p for p in sorted(gone) if history[p].role is observed), None)
    if carrier is not None:
        step = max(step for step in steps if step.start < carrier)
        gone -= set(range(step.start, max(step.end, carrier + 1)))
        texts[carrier] = (
            f"[foldline: earlier steps are listed in {run_reference(history[:cut])}; "
            f"this result is {history[carrier].ref}]\n{checkpoint.notes}"
        )
    if size > checkpoint.room:
        for p in foldable:
            limit = checkpoint.room >> (2 + checkpoint.severity)
            if p not in gone and history[p].role is observed and history[p].tokens > limit:
                texts.setdefault(p, bounded(history[p], limit))
    return View([Slot(p, texts.get(p)) for p in range(len(history)) if p not in gone], len(history))
