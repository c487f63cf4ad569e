"""When to take a checkpoint."""

from dataclasses import dataclass
from enum import StrEnum

from foldline.compact.rules import Policy

TRIGGER_SHARE = 0.8
TARGET_SHARE = 0.5


class Cause(StrEnum):
    REQUESTED = "requested"
    PRESSURE = "pressure"
    OVERFLOW = "overflow"


@dataclass(frozen=True)
class Signals:
    """What the turn knows beyond the history."""

    requested: bool = False
    can_recall: bool = True
    """False where the request forbids tools or forces JSON: then only the window causes a fold."""
    cache_is_cold: bool = False
    cached_price: float = 0.1
    """Of a cached token and of one written to the cache, against a fresh token."""
    write_price: float = 1.0


def cause_to_fold(policy: Policy, signals: Signals, fullness: float) -> Cause | None:
    if signals.requested:
        return Cause.REQUESTED
    if policy is not Policy.EXPLICIT and fullness > TRIGGER_SHARE:
        return Cause.PRESSURE
    return None
