"""When to take a checkpoint, and how far it goes."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from foldline.compact.ledger import Ledger
from foldline.compact.rules import Mechanism, Policy, Rules

TRIGGER_SHARE = 0.8
PRESSURE_ROOM_SHARE = 0.45
ADAPTIVE_ROOM_SHARE = 0.16
LARGEST_ADAPTIVE_ROOM = 24_000
# A checkpoint that frees less of the space than this would be needed again at once.
LEAST_RELIEF_SHARE = 0.2
HORIZON = 0.5
REPEATS, AMONG_STEPS = 3, 8
STALLED_STEPS = 6


class Cause(StrEnum):
    REQUESTED = "requested"
    PRESSURE = "pressure"
    OVERFLOW = "overflow"
    REPETITION = "repetition"
    STALL = "stall"
    COLD_CACHE = "cold_cache"
    SAVING = "saving"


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


class Outlook(NamedTuple):
    """What a checkpoint would do now, in tokens by the local count."""

    size: int
    limit: int | None
    foldable: int
    """The part of the size that it could fold. The rest stays, whatever happens."""
    newest: int
    policy: Policy

    @property
    def space(self) -> int | None:
        return None if self.limit is None else max(self.limit - self.size + self.foldable, 0)

    @property
    def room(self) -> int:
        """For the digest and the recent steps."""
        if self.policy is not Policy.ADAPTIVE and self.space is not None:
            return int(self.space * PRESSURE_ROOM_SHARE)
        if self.space is None:
            return LARGEST_ADAPTIVE_ROOM
        return min(int(self.space * ADAPTIVE_ROOM_SHARE), LARGEST_ADAPTIVE_ROOM)

    @property
    def gain(self) -> int:
        return self.foldable - self.newest - self.room

    @property
    def pressed(self) -> bool:
        return self.limit is not None and self.size > TRIGGER_SHARE * self.limit


def cause_to_fold(rules: Rules, signals: Signals, outlook: Outlook, ledger: Ledger) -> Cause | None:
    if signals.requested:
        return Cause.REQUESTED
    if rules.policy is Policy.EXPLICIT:
        return None
    if outlook.pressed:
        relieves = outlook.gain > LEAST_RELIEF_SHARE * (outlook.space or 0)
        overflows = outlook.foldable > (outlook.space or 0)
        return Cause.PRESSURE if relieves or overflows else None
    early = rules.policy is Policy.ADAPTIVE and rules.use(Mechanism.EARLY_CHECKPOINTS)
    if not (early and signals.can_recall and outlook.gain > outlook.room // 2):
        return None
    return _early_cause(signals, outlook, ledger)


def _early_cause(signals: Signals, outlook: Outlook, ledger: Ledger) -> Cause | None:
    outcomes = ledger.outcomes
    if signals.cache_is_cold:
        return Cause.COLD_CACHE
    if outcomes and outcomes[-AMONG_STEPS:].count(outcomes[-1]) >= REPEATS:
        return Cause.REPETITION
    if len(outcomes) > STALLED_STEPS and set(outcomes[:-STALLED_STEPS]) == set(outcomes):
        return Cause.STALL
    saving = outlook.gain * signals.cached_price * ledger.steps * HORIZON
    rewriting = outlook.room * (signals.write_price - signals.cached_price)
    return Cause.SAVING if saving > rewriting else None
