"""What the agent is still following, and so survives a fold."""

from collections.abc import Iterable

from foldline.compact.calls import Purpose, named_by, purpose_of
from foldline.compact.rules import Mechanism, Rules
from foldline.history import Call


def pin_of(call: Call, position: int, rules: Rules) -> object | None:
    """What this call's result is pinned as, if anything. A newer one takes the pin from it."""
    if rules.pinned_tools and named_by(call, rules.pinned_tools):
        return position
    purpose = purpose_of(call) if rules.use(Mechanism.PINS) else None
    if purpose is Purpose.INSTRUCTIONS:
        return call.signature
    return purpose if purpose is Purpose.PLAN else None


def pinned(pairs: Iterable[tuple[Call, int]], rules: Rules) -> set[int]:
    """The positions of the results that hold a pin."""
    holders = {pin_of(call, position, rules): position for call, position in pairs}
    holders.pop(None, None)
    return set(holders.values())
