"""Writes each turn into the journal and the archive, once the agent has its reply."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile
from time import time_ns
from typing import NamedTuple

from foldline.compact import Context
from foldline.engine.offload import offload
from foldline.engine.prompt import Prompt
from foldline.engine.report import Report
from foldline.history import Call, Item, Role, fingerprint, steps_of, to_bytes
from foldline.session import journal
from foldline.session.archive import archived, pack
from foldline.session.journal import SESSIONS, Fold, Session, TurnRecord, filed
from foldline.session.recent import Recent
from foldline.session.vault import Vault
from foldline_storage import Entry

REMEMBERED_FOLDS = 100_000
# A checkpoint repeats the folds of the last. They are put again only this often, to renew them.
RENEWAL_SECONDS = 3600
# Going through so many takes about 5 ms.
HEAVY_ITEMS = 1500
CAPTION_CHARS = 120
LARGEST_FIGURE = 1 << 62  # an endpoint may report anything


class Change(NamedTuple):
    position: int
    original: Item
    shown: Item | None
    call: Call | None
    is_digest: bool


class Scribe:
    def __init__(self, vault: Vault, *, keeps_text: bool) -> None:
        self._vault, self._keeps_text = vault, keeps_text
        self._written: Recent[int, bool] = Recent(REMEMBERED_FOLDS, int)

    async def write(self, prompt: Prompt, shelf: str, plans: Sequence[str]) -> None:
        """`plans` are the keys that the turn filed on that shelf: none, if it was refused."""
        report = prompt.report
        turn = _figures(report, plans)
        session = Session(
            report.session,
            report.tenant,
            turn.time,
            report.dialect,
            _caption(report.label),
            _opening(prompt.request.history) if self._keeps_text else "",
            shelf,
            report.shadow,
            self._keeps_text,
        )
        self._vault.put_later(
            [filed(SESSIONS, session), filed(journal.turns_shelf(session.id), turn)]
        )
        if plans and self._keeps_text:
            await self._archive(session, turn, prompt.context, prompt.changed_from)

    async def _archive(self, session: Session, turn: TurnRecord, sent: Context, start: int) -> None:
        heavy = len(sent.history) - start > HEAVY_ITEMS
        if not (changes := await offload(partial(_changes, sent, start), heavy=heavy)):
            return
        if start == 0 and (entry := await self._vault.first(SESSIONS, [session.id])):
            # A session that was forgotten has a new start, so nothing counts as written already.
            [session] = journal.decode(Session, [entry.value]) or [session]
        self._vault.put_later(self._entries(session, turn, changes))

    def _entries(
        self, session: Session, turn: TurnRecord, changes: Sequence[Change]
    ) -> Iterator[Entry]:
        """A fold goes before its text, so that no text is ever out of the reach of `forget`."""
        period = hash((session.id, session.started, turn.time // RENEWAL_SECONDS))
        for position, original, shown, call, is_digest in changes:
            written = hash((period, original.digest, original.ref, shown and shown.text))
            if self._written.get(written):
                continue
            self._written.put(written, True)
            text = to_bytes(shown.text) if shown else b""
            key = fingerprint(original.digest, original.ref.encode(), text)[:8].hex()
            sizes = original.tokens, shown.tokens if shown else 0
            fold = Fold(
                key, turn.id, position, original.ref, _source(original, call), *sizes, is_digest
            )
            yield filed(journal.folds_shelf(session.id), fold)
            yield archived(session.tenant, original)
            if shown:
                yield Entry(journal.shown_shelf(session.id), key, pack(text))


def _figures(report: Report, plans: Sequence[str]) -> TurnRecord:
    now = time_ns()
    return TurnRecord(
        f"{now:016x}",
        report.turn,
        now / 1e9,
        _caption(report.model),
        report.status,
        report.tokens_in,
        report.tokens_sent,
        sum([usage.prompt for usage in report.usage[:-1]]),
        report.usage[-1].cached if report.usage else 0,
        report.window and min(report.window, LARGEST_FIGURE),
        report.checkpoints,
        {name: count for name, count in report.events.items() if count},
        list(plans),
    )


def _changes(context: Context, start: int) -> list[Change]:
    history, view = context.history, context.view
    slots = {s.position: s for s in takewhile(lambda s: s.position >= start, reversed(view.slots))}
    shown = {at: slot.item(history) for at, slot in slots.items() if slot.text is not None}
    if not shown and len(slots) == len(history) - start:
        return []
    calls = {at: call for step in steps_of(history, start) for call, at in step.pairs(history)}
    in_folded_run = [at for at in shown if at < view.cut]
    digest = max(in_folded_run, key=lambda at: shown[at].tokens, default=None)
    return [
        Change(at, history[at], shown.get(at), calls.get(at), at == digest)
        for at in range(start, len(history))
        if at in shown or at not in slots
    ]


def _source(original: Item, call: Call | None) -> str:
    if call:
        return _caption(f"{call.name} {call.arguments[:CAPTION_CHARS]}")
    if original.calls:
        return _caption(f"the model calls {', '.join([call.name for call in original.calls])}")
    return "the model" if original.role is Role.ASSISTANT else f"a {original.role} message"


def _opening(history: Sequence[Item]) -> str:
    """Agents put notes of their own before the task, in earlier messages or between tags."""
    before_reply = takewhile(lambda item: item.role in (Role.USER, Role.SYSTEM), history)
    orders = [item.text for item in before_reply if item.role is Role.USER]
    return _caption(orders[-1].rpartition("</system-reminder>")[2]) if orders else ""


def _caption(text: str) -> str:
    line = " ".join(text[: 2 * CAPTION_CHARS].split()).encode(errors="replace").decode()
    return line if len(line) <= CAPTION_CHARS else f"{line[: CAPTION_CHARS - 1]}…"
