"""What foldline did in each session, kept for people to read. No request depends on it.

    sessions          one record a session, put again by each turn, so the newest comes first
    turns/SESSION     one record a turn: figures, and no text
    folds/SESSION     one record for each original that was left out, or shown in a new form
    shown/SESSION     the text that stood in for it

A fold is filed under a hash of both sides, and the first writer of a key wins. So however many
checkpoints repeat it, it is stored once and belongs to the turn that made it.
"""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from foldline_storage import Entry

FORMAT = b"\x01"
SESSIONS = "sessions"


class Session(Struct, frozen=True, array_like=True):
    id: str
    tenant: str
    started: float
    dialect: str
    label: str
    opening: str
    """The first words of its task; empty with the archive off."""
    plans: str
    """The shelf of its plans, which sessions with the same first message share."""
    shadow: bool
    keeps_text: bool

    @property
    def name(self) -> str:
        return self.label or self.opening or self.id


class TurnRecord(Struct, frozen=True, array_like=True):
    id: str
    """Ids sort by time."""
    number: int
    time: float
    model: str
    status: int
    tokens_in: int
    tokens_sent: int
    tokens_hidden: int
    """The prompts of its hidden rounds."""
    tokens_cached: int
    window: int | None
    checkpoints: list[str]
    events: dict[str, int]
    plans: list[str]

    @property
    def answered(self) -> bool:
        """Only a turn that was answered files a plan."""
        return bool(self.plans)

    @property
    def happenings(self) -> list[str]:
        """All that it did besides its checkpoints, in words."""
        done = [f"{name.replace('_', ' ')}: {count}" for name, count in self.events.items()]
        if not self.answered:
            done.append(f"refused: {self.status}")
        return done


class Fold(Struct, frozen=True, array_like=True):
    id: str
    turn: str
    position: int
    ref: str
    source: str
    """The call that the original answers, or else its role."""
    tokens: int
    tokens_shown: int
    """Zero if nothing took its own place: then the digest stands for it."""
    is_digest: bool
    """The digest took its place."""

    @property
    def in_digest(self) -> bool:
        return self.is_digest or not self.tokens_shown


type Record = Session | TurnRecord | Fold


def turns_shelf(session: str) -> str:
    return f"turns/{session}"


def folds_shelf(session: str) -> str:
    return f"folds/{session}"


def shown_shelf(session: str) -> str:
    return f"shown/{session}"


def filed(shelf: str, record: Record) -> Entry:
    return Entry(shelf, record.id, FORMAT + msgspec.msgpack.encode(record))


def decode[R: Record](kind: type[R], values: Iterable[bytes]) -> list[R]:
    """Records that are damaged, or were written by a later release, are passed over."""
    records = []
    for value in values:
        try:
            if value[:1] == FORMAT:
                records.append(msgspec.msgpack.decode(value[1:], type=kind))
        except msgspec.DecodeError, UnicodeDecodeError:
            continue
    return records
