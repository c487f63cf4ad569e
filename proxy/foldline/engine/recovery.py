"""Asking the endpoint: learn from its answer, and after a refusal find what else to send."""

import logging
from collections.abc import Callable
from time import perf_counter

from foldline.compact import Context
from foldline.dialects.base import Refusal
from foldline.dialects.overflow import Overflow, read_overflow
from foldline.dialects.reply import Round, Watch
from foldline.engine.line import Line
from foldline.engine.prompt import Prompt
from foldline.engine.windows import Windows
from foldline.session.plan import Window

log = logging.getLogger("foldline")

# Few vocabularies are so much denser than ours that a prompt is reported below this share of it.
SUSPECT_SHARE = 0.7
STALLED_GROWTH = 1.02
# Nobody serves a smaller window, so a lower figure is a gateway's placeholder.
SMALLEST_GUESS = 1500
# Each attempt is smaller than the last or concedes something; this only bounds a perverse endpoint.
MOST_RETRIES = 8


class Recovery:
    """Serves one turn."""

    def __init__(self, prompt: Prompt, windows: Windows, line: Line) -> None:
        self._prompt, self._windows, self._line = prompt, windows, line
        self._retries = 0

    async def ask(self, watch: Callable[[Context], Watch]) -> Round | Refusal:
        """One round, sent again for as long as a refusal leaves something else to try."""
        prompt, report = self._prompt, self._prompt.report
        while True:
            if prompt.folding and (refusal := self._refusal_in_advance()):
                return refusal
            request = prompt.render()
            report.added_seconds = report.added_seconds or perf_counter() - report.began
            heard = await self._line.ask(request, watch(prompt.context))
            if isinstance(heard, Round) and heard.usage:
                report.usage.append(heard.usage)
            if not prompt.folding:
                prompt.measure_unfolded(heard)
                return heard
            if outcome := await self._consider(heard):
                return outcome

    def _refusal_in_advance(self) -> Refusal | None:
        """An estimate can be wrong, so the endpoint is asked, unless it would cut in silence."""
        prompt = self._prompt
        window = prompt.window
        if not window or not window.truncates or window.source == "guess":
            return None
        return self._budget_error() if prompt.context.projected > window.tokens else None

    async def _consider(self, heard: Round | Refusal) -> Round | Refusal | None:
        """What stands for this round, or None if it is to be sent again."""
        prompt = self._prompt
        if isinstance(heard, Refusal):
            refusal = heard
        elif heard.error and not (heard.text or heard.calls):
            refusal = Refusal(200, heard.error)
        elif heard.out_of_room and self._near_the_window():
            return None if await self._retry_smaller(Overflow()) else heard
        else:
            cut = await self._was_truncated(heard)
            unheard = not self._line.agent.begun
            return None if cut and unheard and await self._retry_smaller(cut) else heard
        if overflow := read_overflow(refusal.status, refusal.body):
            if await self._retry_smaller(overflow):
                return None
            budget_error = self._budget_error()
            # With nothing folded, the endpoint's refusal is the very one that the agent had earned.
            return budget_error if prompt.context.left_out() else heard
        concession = prompt.dialect.concession(prompt.request, refusal)
        if concession and prompt.concede(concession):
            prompt.report.events["concessions"] += 1
            return None
        return heard

    async def _retry_smaller(self, overflow: Overflow) -> bool:
        prompt = self._prompt
        prompt.report.events["overflows"] += 1
        self._retries += 1
        unknown = prompt.window is None
        smaller = await prompt.recover(overflow)
        # A guess may come from one odd request, so it stays with its conversation if it can.
        if prompt.window and (overflow.window or (unknown and smaller)):
            self._teach(prompt.window)
        return smaller and self._retries <= MOST_RETRIES

    async def _was_truncated(self, round_: Round) -> Overflow | None:
        """Calibrate by the reported size, and notice if it is too small to be the whole prompt."""
        prompt, known = self._prompt, self._prompt.window
        if not round_.usage or not (reported := round_.usage.prompt):
            return None
        stalled = self._report_has_stalled(reported)
        prompt.measure(reported)
        if known and not stalled and reported >= SUSPECT_SHARE * prompt.context.counted:
            return None
        tenant, model = prompt.report.tenant, prompt.request.model
        window = await self._windows.ask_again(tenant, self._line.endpoint, model)
        if window and window.truncates:
            if window != known:
                self._teach(window)
        elif stalled and (known is None or known.source != "setting"):
            window = Window(reported, "guess", truncates=True)
        else:
            return None
        prompt.learn(window.or_smaller(known))
        if prompt.context.counted <= window.tokens and not stalled:
            return None
        prompt.report.events["truncations"] += 1
        return Overflow(window.tokens)

    def _report_has_stalled(self, reported: int) -> bool:
        """The prompt grew and its reported size did not. No vocabulary explains that."""
        prompt, last = self._prompt, self._prompt.context.state
        if reported < SMALLEST_GUESS or not last.counted:
            return False
        if reported > last.reported or prompt.context.counted <= last.counted:
            return False
        return prompt.certain_tokens > last.counted * STALLED_GROWTH

    def _near_the_window(self) -> bool:
        """An empty reply far from a known window has some other cause."""
        window = self._prompt.window
        return window is None or self._prompt.context.projected > window.tokens // 2

    def _teach(self, window: Window) -> None:
        prompt = self._prompt
        self._windows.learn(prompt.report.tenant, self._line.endpoint, prompt.request.model, window)

    def _budget_error(self) -> Refusal:
        prompt = self._prompt
        prompt.report.events["budget_errors"] += 1
        advice = prompt.gauge.what_fills(prompt.context)
        log.warning("%s: %s", prompt.report.session, advice)
        window = prompt.window.tokens if prompt.window else 0
        size = max(prompt.context.projected, window + 1)
        return prompt.dialect.overflow(prompt.request, window, size, advice)
