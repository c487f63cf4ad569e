"""One request, from start to end."""

import logging
from collections.abc import Sequence
from time import perf_counter, time

import httpx

from foldline.dialects.base import HeldElsewhere, Refusal, Rendered
from foldline.dialects.reply import Round
from foldline.dialects.wire import Unreadable
from foldline.engine.checks import unchecked
from foldline.engine.desk import Desk, Verdict
from foldline.engine.line import Line
from foldline.engine.ports import Agent, Declined, Endpoint, Incoming
from foldline.engine.prompt import Prompt
from foldline.engine.recovery import Recovery
from foldline.engine.report import Report
from foldline.engine.shared import Engine, signals_for
from foldline.session.keys import reply_mark
from foldline.session.memory import Derived

log = logging.getLogger("foldline")


class Turn:
    def __init__(
        self, engine: Engine, incoming: Incoming, endpoint: Endpoint, agent: Agent, report: Report
    ) -> None:
        self.engine, self.incoming, self.endpoint = engine, incoming, endpoint
        self.agent, self.report = agent, report
        self.folding = not (engine.settings.shadow or incoming.switched_off)
        self.began = perf_counter()

    async def run(self) -> None:
        """Whatever goes wrong in foldline, the request goes through, unless paths are guarded."""
        if self.incoming.switched_off and not self.engine.guards.paths:
            return await self.pass_through("switched_off")
        try:
            await self.prepare()
            await self.converse()
        except HeldElsewhere as held:
            await self.pass_through("held_by_endpoint", await self.relinked(held.reply_id))
        except Unreadable:
            await self.pass_through("not_understood")
        except Exception as error:
            if self.agent.begun or isinstance(error, httpx.RequestError | Declined):
                raise
            log.exception("foldline failed on this request, so it goes through as it came")
            await self.pass_through("internal_error")
        return None

    async def prepare(self) -> None:
        """Parse the request, find its session, admit what is new, and fold if that is due."""
        engine, incoming, report = self.engine, self.incoming, self.report
        self.parsed = parsed = await engine.parse(incoming)
        request = parsed.request
        report.model, report.session = request.model, parsed.keys.session(b"")
        report.turn = parsed.keys.outline.replies + 1
        self.found = await engine.memory.find(parsed.keys)
        window = await engine.windows.of(incoming.tenant, self.endpoint, request.model)
        self.desk = Desk(request, self.found.plan, engine, report, folding=self.folding)
        self.prompt = Prompt(parsed, self.found, engine.rules, window, self.desk, report)
        self.recovery = Recovery(self.prompt, engine.windows, self.endpoint)
        await self.prompt.fit(signals_for(incoming, request, self.found.plan))
        if engine.summariser and self.folding and not incoming.only_counts:
            await self.prompt.summarise(engine.summariser)

    async def converse(self) -> None:
        """Ask the model, in hidden rounds if need be, until it has a reply for the agent."""
        prompt = self.prompt
        if self.incoming.only_counts:
            self.report.passed = "token_count"
            return await self.agent.relay(await self.endpoint.send(self.render()))
        line = Line(self.endpoint, self.agent, prompt.dialect, prompt.request)
        if self.folding and (warning := await self.engine.warnings.due(self.parsed, self.report)):
            await line.refuse(warning)
            return await self.write_down(warning.status)
        asked: Derived | None = None
        said = ""
        while True:
            heard = await self.ask(line)
            if isinstance(heard, Refusal):
                if self.engine.guards.paths and httpx.codes.is_redirect(heard.status):
                    raise unchecked("redirected", self.report)
                await line.refuse(heard)
                return await self.write_down(heard.status)
            asked = asked or prompt.snapshot(time())
            verdict = await self.desk.review(heard, prompt.context)
            said += verdict.notice if verdict.hides_text else heard.text + verdict.notice
            if not verdict.again:
                break
            await line.hide(text=verdict.hides_text)
            await prompt.go_on_after(verdict.record(heard))
        plans = await self.remember(asked, heard, verdict, said)
        if link := line.link(verdict.hidden):
            await self.engine.links.keep(self.incoming.tenant, link)
        await line.finish(verdict.hidden, verdict.notice, text=verdict.hides_text)
        return await self.write_down(200, plans)

    async def ask(self, line: Line) -> Round | Refusal:
        """One round, sent again for as long as a refusal leaves something else to try."""
        while True:
            if self.folding and (refusal := self.recovery.refusal_in_advance()):
                return refusal
            request = self.render()
            self.report.added_seconds = self.report.added_seconds or perf_counter() - self.began
            heard = await line.ask(request, self.desk.watch(self.prompt.context))
            if isinstance(heard, Round) and heard.usage:
                self.report.usage.append(heard.usage)
            if not self.folding:
                self.prompt.measure_unfolded(heard)
                return heard
            if outcome := await self.recovery.consider(heard, can_retry=not self.agent.begun):
                return outcome

    def render(self) -> Rendered | None:
        """None stands for the request exactly as it came."""
        if self.folding or self.prompt.plan.exchanges:
            return self.prompt.render(folded=self.folding)
        return None

    async def remember(
        self, asked: Derived, last: Round, verdict: Verdict, said: str
    ) -> Sequence[str]:
        """File the plan before the reply's last event, so that the next request finds it."""
        keys, prompt = self.parsed.keys, self.prompt
        mark = reply_mark(said, [c for at, c in enumerate(last.calls) if at not in verdict.hidden])
        self.report.session = keys.session(mark)
        differs = prompt.had_hidden_rounds or verdict.hidden
        record = verdict.record(last) if differs and last.finished and not last.error else None
        ended = self.desk.noted_in(prompt.snapshot(time(), record) if record else asked)
        return await self.engine.memory.save(keys, mark, asked, ended, self.found)

    async def write_down(self, status: int, plans: Sequence[str] = ()) -> None:
        """A caller that the endpoint has never accepted leaves nothing in the store."""
        self.report.status = status
        if plans or self.found.plan.written:
            await self.engine.scribe.write(self.report, self.prompt, self.parsed.keys.shelf, plans)

    async def relinked(self, reply_id: str) -> Rendered | None:
        """A request that goes on from a stored reply is changed only if that had hidden calls."""
        incoming = self.incoming
        repair = reply_id and await self.engine.links.repair_for(incoming.tenant, reply_id)
        return incoming.dialect.relink(incoming.body, repair) if repair else None

    async def pass_through(self, reason: str, request: Rendered | None = None) -> None:
        if self.engine.guards.paths and not self.incoming.only_counts:
            raise unchecked(reason, self.report)
        self.report.passed = reason
        await self.agent.relay(await self.endpoint.send(request))
