"""One request, from start to end."""

import logging
from time import perf_counter

import httpx

from foldline.dialects.base import HeldElsewhere, Refusal, Rendered
from foldline.dialects.wire import Unreadable
from foldline.engine.checks import unchecked
from foldline.engine.clerk import Clerk
from foldline.engine.desk import Desk
from foldline.engine.line import Line
from foldline.engine.ports import Agent, Declined, Endpoint, Incoming
from foldline.engine.prompt import Prompt
from foldline.engine.recovery import Recovery
from foldline.engine.report import Report
from foldline.engine.shared import Engine, signals_for

log = logging.getLogger("foldline")


class Turn:
    def __init__(
        self, engine: Engine, incoming: Incoming, endpoint: Endpoint, agent: Agent, report: Report
    ) -> None:
        self.engine, self.incoming, self.endpoint = engine, incoming, endpoint
        self.agent, self.report = agent, report
        self.folding = not (engine.settings.shadow or incoming.switched_off)
        report.began = perf_counter()

    async def run(self) -> None:
        """Whatever goes wrong in foldline, the request goes through, unless paths are guarded."""
        if self.incoming.switched_off and not self.engine.guards.paths:
            return await self.pass_through("switched_off")
        try:
            await self.prepare()
            if self.incoming.only_counts:
                return await self.pass_through("token_count", self.prompt.render())
            await self.converse()
        except HeldElsewhere as held:
            request = await self.engine.relinked(self.incoming, held.reply_id)
            await self.pass_through("held_by_endpoint", request)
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
        request, keys = parsed.request, parsed.keys
        report.model, report.session = request.model, keys.session(b"")
        report.turn = keys.outline.replies + 1
        found = await engine.memory.find(keys)
        window = await engine.windows.of(incoming.tenant, self.endpoint, request.model)
        self.desk = Desk(request, found.plan, engine, report, folding=self.folding)
        self.prompt = Prompt(parsed, found, engine.rules, window, self.desk, report, self.folding)
        self.clerk = Clerk(engine, keys, found, self.prompt, self.desk)
        await self.prompt.fit(signals_for(incoming, request, found.plan))
        if engine.summariser and self.folding and not incoming.only_counts:
            await self.prompt.summarise(engine.summariser)

    async def converse(self) -> None:
        """Ask the model, in hidden rounds if need be, until it has a reply for the agent."""
        engine, prompt, desk, clerk = self.engine, self.prompt, self.desk, self.clerk
        line = Line(self.endpoint, self.agent, prompt.dialect, prompt.request)
        if self.folding and (warning := await engine.warnings.due(self.parsed, self.report)):
            return await self.refuse(line, warning)
        recovery = Recovery(prompt, engine.windows, line)
        while True:
            heard = await recovery.ask(desk.watch)
            if isinstance(heard, Refusal):
                return await self.refuse(line, heard)
            verdict = await desk.review(heard, prompt.context)
            clerk.note(heard, verdict)
            if not verdict.again:
                break
            await line.hide(text=verdict.hides_text)
            await prompt.go_on_after(verdict.record(heard))
        await clerk.file_plan(heard, verdict, line.link(verdict.hidden))
        await line.finish(verdict.hidden, verdict.notice, text=verdict.hides_text)
        return await clerk.write_journal(200)

    async def refuse(self, line: Line, refusal: Refusal) -> None:
        if self.engine.guards.paths and httpx.codes.is_redirect(refusal.status):
            raise unchecked("redirected", self.report)
        await line.refuse(refusal)
        await self.clerk.write_journal(refusal.status)

    async def pass_through(self, reason: str, request: Rendered | None = None) -> None:
        """Send this, or else the request as it came, and relay the response unread."""
        if self.engine.guards.paths and not self.incoming.only_counts:
            raise unchecked(reason, self.report)
        self.report.passed = reason
        await self.agent.relay(await self.endpoint.send(request))
