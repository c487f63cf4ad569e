"""Where plans are filed: under hashes of the history itself, seeded with the tenant.

A turn files its plan twice. Under its request, any continuation finds it. Under its request and
the reply that the agent got, only that reply's continuation does, and so the hidden rounds of one
sample never reach another.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from blake3 import blake3

from foldline.history import Call, Item, Outline, Role, fingerprint, settled_length, to_bytes

# A plan older than this many turns would spare little of the prompt cache.
TURNS_SEARCHED = 64
DIGEST_BYTES = 16
_RANDOM_ID = re.compile(r"(call|toolu)_\w{16,}")


def reply_mark(text: str, calls: Sequence[Call]) -> bytes:
    """Tells one reply from another, in the form that survives the way through an agent."""
    if _have_random_ids(calls):
        parts = [call.id for call in calls]
    else:
        parts = ["".join(text.split()), *(call.id + call.signature for call in calls)]
    return fingerprint(*map(to_bytes, parts))


def _have_random_ids(calls: Sequence[Call]) -> bool:
    return bool(calls) and all(_RANDOM_ID.match(call.id) for call in calls)


def reply_end(history: Sequence[Item], start: int) -> int:
    ends = (at for at in range(start, len(history)) if history[at].role is not Role.ASSISTANT)
    return next(ends, len(history))


def replies(history: Sequence[Item], positions: range | None = None) -> Iterator[int]:
    """Where replies begin; the newest first, unless other positions are given."""
    for at in range(len(history) - 1, 0, -1) if positions is None else positions:
        if history[at].role is Role.ASSISTANT and history[at - 1].role is not Role.ASSISTANT:
            yield at


class Keys:
    def __init__(self, seed: bytes, outline: Outline, instructions: Sequence[Item] = ()) -> None:
        self._instructions = instructions
        self._seed, self.outline, self._history = seed, outline, outline.history
        self._digests = memoryview(outline.digests)
        self.shelf = f"plans/{self._prefix(1).hex()}"

    def earlier(self) -> Iterator[str]:
        """The keys of earlier turns, the best match first."""
        for start in islice(replies(self._history), TURNS_SEARCHED):
            yield self.after(self._mark_at(start), start)
            yield self.request(start)

    def audience(self) -> bytes:
        """The instructions, which no key covers."""
        return fingerprint(*[item.digest for item in self._instructions])

    def is_private(self, match: int) -> bool:
        """Whether the key at this place in `earlier` follows a tool's result or a random id.

        Any caller may come to another key by chance, with the same opening and the same reply.
        """
        history, (age, by_request) = self._history, divmod(match, 2)
        start = next(islice(replies(history), age, None))
        if history[settled_length(history, start) - 1].role is Role.RESULT:
            return True
        reply = [] if by_request else history[start : reply_end(history, start)]
        return _have_random_ids([call for item in reply for call in item.calls])

    def request(self, end: int | None = None) -> str:
        return self._prefix(settled_length(self._history, end)).hex()

    def after(self, mark: bytes, end: int | None = None) -> str:
        return fingerprint(self._prefix(len(self._history) if end is None else end), mark).hex()

    def session(self, mark: bytes) -> str:
        """Names a conversation by its first reply, since many may share an opening."""
        first = next(replies(self._history, range(1, len(self._history))), None)
        return self.after(mark if first is None else self._mark_at(first), first)[:12]

    def _mark_at(self, start: int) -> bytes:
        reply = self._history[start : reply_end(self._history, start)]
        calls = [call for item in reply for call in item.calls]
        return reply_mark("".join([item.text for item in reply if not item.rigid]), calls)

    def _prefix(self, length: int) -> bytes:
        return blake3(self._seed).update(self._digests[: length * DIGEST_BYTES]).digest(16)
