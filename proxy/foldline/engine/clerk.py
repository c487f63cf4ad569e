"""What a turn leaves behind: a plan for the next turn, and a journal entry for people."""

from collections.abc import Sequence
from time import time

from foldline.dialects.reply import Link, Round
from foldline.engine.desk import Desk, Verdict
from foldline.engine.prompt import Prompt
from foldline.engine.shared import Engine
from foldline.session.keys import Keys, reply_mark
from foldline.session.memory import Derived, Found


class Clerk:
    """Serves one turn."""

    def __init__(
        self, engine: Engine, keys: Keys, found: Found, prompt: Prompt, desk: Desk
    ) -> None:
        self._engine, self._keys, self._found = engine, keys, found
        self._prompt, self._desk, self._report = prompt, desk, prompt.report
        self._first_round: Derived
        self._said = ""
        """The text that the agent has had."""
        self._filed: Sequence[str] = ()

    def note(self, round_: Round, verdict: Verdict) -> None:
        if not hasattr(self, "_first_round"):
            self._first_round = self._prompt.snapshot(time())
        self._said += verdict.notice if verdict.hides_text else round_.text + verdict.notice

    async def file_plan(self, last: Round, verdict: Verdict, link: Link | None) -> None:
        """Call it before the reply's last event, so that the next request finds the plan."""
        engine, prompt, asked = self._engine, self._prompt, self._first_round
        given = [call for at, call in enumerate(last.calls) if at not in verdict.hidden]
        mark = reply_mark(self._said, given)
        self._report.session = self._keys.session(mark)
        differs = prompt.had_hidden_rounds or verdict.hidden
        record = verdict.record(last) if differs and last.finished and not last.error else None
        ended = self._desk.noted_in(prompt.snapshot(time(), record) if record else asked)
        self._filed = await engine.memory.save(self._keys, mark, asked, ended, self._found)
        if link:
            await engine.links.keep(self._report.tenant, link)

    async def write_journal(self, status: int) -> None:
        """A caller that the endpoint has never accepted leaves nothing in the store."""
        self._report.status = status
        if self._filed or self._found.plan.written:
            await self._engine.scribe.write(self._prompt, self._keys.shelf, self._filed)
