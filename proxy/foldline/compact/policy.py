"""When to take a checkpoint, and how far it goes."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from foldline.compact.ledger import Ledger
from foldline.compact.rules import Mechanism, Policy, Rules
from foldline.compact.state import Checkpoint

# One turn can add 40,000 tokens, so the limit is too late. At 0.65, most runs fold for no gain.
TRIGGER_SHARE = 0.8
# Of the space. What only the window asks for keeps about as much as it frees before the trigger.
PRESSURE_ROOM_SHARE = 1 / 3
# A checkpoint that frees less of the space than this would be needed again at once.
LEAST_RELIEF_SHARE = 0.2
# Instructions and tools may reach the trigger by themselves. Then this much of the space is used.
LEAST_USED_SHARE = 0.6

# The adaptive room follows the work. Every run gets enough for its list of calls and its URLs:
LEAST_ROOM, LEAST_ROOM_SHARE = 4000, 0.1
# to that comes a share of the code that it has read and written since the last checkpoint,
QUOTABLE_SHARE = 0.375
# and most of what that checkpoint had added, since files stay in use for a hundred steps.
CARRIED_SHARE = 0.7
# Past either of these, more room raised the bill of recorded runs and spared them few recalls.
LARGEST_ROOM, LARGEST_ROOM_SHARE = 30_000, 0.3

# Folding is cheapest when the price of carrying the excess so far equals that of a rewrite, which
# would make this a half. A little later costs the same, and leaves more in sight.
CARRYING_SHARE = 1 / 3
# A run may end right after its first checkpoint. It then pays at most this much more than without.
LARGEST_STAKE = 0.08

# A loop is the same call and result so often among the latest steps; a stall, so many with no news.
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
    ledger: Ledger
    last: Checkpoint | None
    policy: Policy

    @property
    def space(self) -> int | None:
        return None if self.limit is None else max(self.limit - self.size + self.foldable, 0)

    @property
    def room(self) -> int:
        """For the digest and the recent steps."""
        space, least, most = self.space, LEAST_ROOM, LARGEST_ROOM
        if space is not None:
            if self.policy is not Policy.ADAPTIVE:
                return int(space * PRESSURE_ROOM_SHARE)
            least = min(least, int(space * LEAST_ROOM_SHARE))
            most = min(most, int(space * LARGEST_ROOM_SHARE))
        carried = max(self.last.room - least, 0) * CARRIED_SHARE if self.last else 0
        return min(least + int(carried + self.ledger.quotable * QUOTABLE_SHARE), most)

    @property
    def gain(self) -> int:
        return self.foldable - self.ledger.newest - self.room

    @property
    def pressed(self) -> bool:
        return self.limit is not None and self.size > TRIGGER_SHARE * self.limit


def cause_to_fold(rules: Rules, signals: Signals, outlook: Outlook) -> Cause | None:
    if signals.requested:
        return Cause.REQUESTED
    if outlook.policy is Policy.EXPLICIT:
        return None
    if outlook.pressed:
        space, used = outlook.space or 0, outlook.foldable
        relieves = used > LEAST_USED_SHARE * space and outlook.gain > LEAST_RELIEF_SHARE * space
        return Cause.PRESSURE if relieves or used > space else None
    early = outlook.policy is Policy.ADAPTIVE and rules.use(Mechanism.EARLY_CHECKPOINTS)
    return _early_cause(signals, outlook) if early and signals.can_recall else None


def _early_cause(signals: Signals, outlook: Outlook) -> Cause | None:
    ledger, gain, room = outlook.ledger, outlook.gain, outlook.room
    if gain <= room // 2 + ledger.firm:
        return None
    if signals.cache_is_cold:
        return Cause.COLD_CACHE
    rewriting = (room + ledger.firm) * (signals.write_price - signals.cached_price)
    saving = gain * signals.cached_price
    if not outlook.last and rewriting - saving > LARGEST_STAKE * _paid_so_far(signals, outlook):
        return None
    if cause := _lack_of_progress(ledger.outcomes):
        return cause
    return Cause.SAVING if saving * ledger.steps * CARRYING_SHARE > rewriting else None


def _paid_so_far(signals: Signals, outlook: Outlook) -> float:
    """By a run that has grown evenly and never folded: each token once, and then from the cache."""
    usual_size = outlook.size - outlook.foldable / 2
    return outlook.size + usual_size * outlook.ledger.steps * signals.cached_price


def _lack_of_progress(outcomes: Sequence[int]) -> Cause | None:
    if outcomes and outcomes[-AMONG_STEPS:].count(outcomes[-1]) >= REPEATS:
        return Cause.REPETITION
    if len(outcomes) > STALLED_STEPS and set(outcomes[:-STALLED_STEPS]) == set(outcomes):
        return Cause.STALL
    return None
