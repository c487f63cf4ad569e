"""The newest steps, which a checkpoint keeps as they were if it can."""

from collections.abc import Sequence

from foldline.compact.admit import Limits, admit
from foldline.compact.bounds import MARKER_TOKENS, level
from foldline.compact.rules import Mechanism, Rules
from foldline.compact.view import View
from foldline.history import Item, Role, Step

# A shorter result costs little more than its receipt.
RECEIPT_CHARS = 512
# A step that must be cut leaves the rest of the space for the digest and the next turn.
CUT_STEP_SHARE = 0.6


def count_recent(history: Sequence[Item], steps: Sequence[Step], tokens: int) -> int:
    """How many of the newest steps fit in so many tokens. The very newest always counts."""
    seen: set[str] = set()
    for count, step in enumerate(reversed(steps)):
        for item in history[step.start : step.end]:
            tokens -= MARKER_TOKENS if _is_repeat(item, seen) else item.tokens
        if tokens < 0:
            return max(count, 1)
    return len(steps)


def show_recent(
    history: Sequence[Item], steps: Sequence[Step], rules: Rules, has_tools: bool, space: int
) -> View | None:
    """A view from the first of these steps on. None if their calls alone take more than `space`."""
    places = [position for step in steps for position in range(step.start, step.end)]
    seen: set[str] = set()
    receipts = {p for p in reversed(places) if _is_repeat(history[p], seen)}
    receipts = receipts if rules.use(Mechanism.RECEIPTS) else set()
    start = View(length=places[0])
    view = admit(start, history, rules, has_tools, Limits(receipts=receipts))
    sizes = {p: view.slots[p - start.length].item(history).tokens for p in places}
    if sum(sizes.values()) <= space:
        return view
    firm = {p: min(_firm_tokens(history[p]), size) for p, size in sizes.items()}
    if sum(firm.values()) > space:
        return None
    spare = int((space - sum(firm.values())) * CUT_STEP_SHARE)
    fair = level([sizes[p] - firm[p] for p in places], spare) or 0
    caps = {p: MARKER_TOKENS + fair for p in places if sizes[p] - firm[p] > fair}
    return admit(start, history, rules, has_tools, Limits(caps, receipts))


def _is_repeat(item: Item, seen: set[str]) -> bool:
    if item.role is not Role.RESULT or len(item.text) < RECEIPT_CHARS or item.rigid:
        return False
    repeat = item.ref in seen
    seen.add(item.ref)
    return repeat


def _firm_tokens(item: Item) -> int:
    """What is left of an item when its text and its attachment are cut as far as they can be."""
    if item.rigid:
        return item.tokens
    if item.role is not Role.ASSISTANT:
        return MARKER_TOKENS
    return item.with_text("").tokens + 2 * MARKER_TOKENS
