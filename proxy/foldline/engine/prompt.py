"""What the model is asked in a turn: a request under its plan, as rounds and refusals change it."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from msgspec import structs

from foldline.compact import RECOVERY_STEPS, Budget, Cause, Context, Rules, Signals
from foldline.dialects.base import Outgoing, Refusal, Rendered
from foldline.dialects.overflow import Overflow
from foldline.dialects.reply import Round
from foldline.engine.desk import Desk
from foldline.engine.gauge import Gauge
from foldline.engine.offload import offload
from foldline.engine.parsing import Parsed
from foldline.engine.report import Report
from foldline.engine.sizing import allowance_for, budget_for, window_behind
from foldline.engine.summary import Summariser
from foldline.history import Item, settled_length
from foldline.session.keys import replies
from foldline.session.memory import Derived, Found
from foldline.session.plan import Exchange, HiddenRound, Window
from foldline.session.rounds import Rounds, can_answer, splice

# A checkpoint drops the hidden rounds of all but this many replies: the model is done with those.
REPLIES_WITH_ROUNDS = 3
# Counting this many new bytes, searching this many, or folding this many tokens takes 10 to 20 ms.
HEAVY_BYTES, HEAVY_SEARCH, HEAVY_TOKENS = 100_000, 2_000_000, 150_000


class Prompt:
    def __init__(
        self,
        parsed: Parsed,
        found: Found,
        rules: Rules,
        window: Window | None,
        desk: Desk,
        report: Report,
        folding: bool,
    ) -> None:
        self.folding = folding
        """If not, folds are worked out for the report alone."""
        self.dialect, self.request, self.report = parsed.dialect, parsed.request, report
        self.plan = plan = found.plan.for_model(self.request.model)
        self.window = plan.window.or_smaller(window) if plan.window else window
        self._desk, self._parsed = desk, parsed
        self.gauge = Gauge(parsed, plan.trail, report)
        self._severity = -1
        derived, has_tools = found.derived, bool(self.request.tools)
        history, self._rounds = self._lived(plan.exchanges, derived.rounds if derived else {})
        extends = derived and derived.shape == _shape(has_tools, history[: derived.view.length])
        earlier = derived.view if derived and extends else None
        self.context = Context(history, has_tools, rules, self._budget, plan.fold, earlier)
        self._archived = earlier.length if earlier else 0

    async def fit(self, signals: Signals) -> None:
        """Take a checkpoint if one is due, then reduce until the request is expected to fit."""
        self._signals, self.report.cache_expired = signals, signals.cache_is_cold
        unread = self._parsed.new_bytes if self.context.earlier else self._parsed.size
        await offload(self._fit, heavy=unread > HEAVY_BYTES or self._is_huge)

    async def summarise(self, summariser: Summariser) -> None:
        """Only a new checkpoint gets a model's digest, and recovery makes no model call."""
        if self.report.checkpoints and self._severity == 0:
            self.context = await summariser.improve(self.context, self.report)
            self.gauge.read(self.context, self.window)

    async def go_on_after(self, round_: HiddenRound | None) -> None:
        """Continue after a round that the agent does not see; None if the model does not either."""
        self.plan = self.plan.with_round(len(self.request.history), round_)
        if self._desk.tools != self._desk.catalogue:
            # Another catalogue voids the signatures so far, and the usual one the next reply's.
            history, self._rounds = self._lived(self.plan.exchanges, self._rounds)
            self.plan = structs.replace(self.plan, voided=len(history) + 1)
        await offload(self._extend, heavy=self._parsed.size > HEAVY_SEARCH)

    async def recover(self, overflow: Overflow) -> bool:
        """Learn from a refusal for size. False if there is nothing smaller left to send."""
        return await offload(lambda: self._recover(overflow), heavy=True)

    def learn(self, window: Window) -> None:
        self.window = window
        self.plan = structs.replace(self.plan, window=window)
        self.context = replace(self.context, budget=self._budget, earlier=self.context.view)

    def measure(self, reported: int) -> None:
        self.context = self.context.measured(reported)

    def measure_unfolded(self, heard: Round | Refusal) -> None:
        """Calibrate by a request that went out whole."""
        if isinstance(heard, Round) and heard.usage and heard.usage.prompt:
            self.measure(self.context.counted * heard.usage.prompt // max(self.gauge.unfolded, 1))

    def concede(self, concession: str) -> bool:
        """Undo something that the endpoint refused. False if that has been tried."""
        before = self.plan
        self.plan = structs.replace(
            before, concessions=before.concessions | {concession}, voided=len(self.context.history)
        )
        return self.plan != before

    def render(self) -> Rendered | None:
        """None stands for the request exactly as it came."""
        if not (self.folding or self.plan.exchanges):
            return None
        outgoing = Outgoing(
            self.context.items if self.folding else self.context.history,
            self._desk.tools,
            self._voided() if self.folding else 0,
            self.plan.concessions,
            self.allowance if self.allowance < self.request.reply_tokens else None,
        )
        return self.dialect.render(self.request, outgoing)

    def snapshot(self, now: float, last: HiddenRound | None = None) -> Derived:
        """This turn for the next to start from, with the round that ended it, if others led up."""
        plan = self.plan.with_round(len(self.request.history), last) if last else self.plan
        context, trail = self.context, self.gauge.trail(self.context)
        plan = structs.replace(plan, fold=context.state, written=now, trail=trail)
        return Derived(plan, context.view, _shape(context.has_tools, context.history), self._rounds)

    @property
    def changed_from(self) -> int:
        """Before this place in the history, the model sees what it saw in an earlier turn."""
        return self._archived

    @property
    def allowance(self) -> int:
        return allowance_for(self.request, self.window, self.context.projected)

    @property
    def had_hidden_rounds(self) -> bool:
        exchanges = self.plan.exchanges
        return bool(exchanges) and exchanges[-1].start == len(self.request.history)

    @property
    def certain_tokens(self) -> int:
        """The local count without what an endpoint may rightly drop or bill otherwise."""
        items = self.context.items
        return self.context.counted - sum(i.tokens for i in items if i.reasoning or i.hidden_tokens)

    @property
    def _budget(self) -> Budget:
        return budget_for(self.request, self._desk.counted_tools, self.window)

    @property
    def _is_huge(self) -> bool:
        return self.context.state.counted > HEAVY_TOKENS

    def _fit(self) -> None:
        if self._severity < 0 and (cause := self.context.due(self._signals)):
            self._fold(cause, 0)
        self._reduce(Cause.PRESSURE)

    def _extend(self) -> None:
        history, self._rounds = self._lived(self.plan.exchanges, self._rounds)
        self.context = replace(self.context, history=history, earlier=self.context.view)
        # A checkpoint now would fold what the model has just asked for, so only the limit counts.
        self._reduce(Cause.PRESSURE)

    def _recover(self, overflow: Overflow) -> bool:
        counted, allowance = self.context.counted, self.allowance
        if overflow.prompt_tokens:
            self.measure(overflow.prompt_tokens)
        self.learn(window_behind(overflow, self.window, self.context.projected, self.allowance))
        if self.allowance == allowance:
            self._next_reduction(Cause.OVERFLOW)
        self._reduce(Cause.OVERFLOW)
        return self.context.counted < counted or self.allowance < allowance

    def _reduce(self, cause: Cause) -> None:
        while not self.context.fits and self._next_reduction(cause):
            pass
        self.gauge.read(self.context, self.window)

    def _next_reduction(self, cause: Cause) -> bool:
        while self._severity < RECOVERY_STEPS:
            if self._fold(cause, self._severity + 1):
                return True
        return False

    def _fold(self, cause: Cause, severity: int) -> bool:
        self._severity = severity
        context = self.context
        notes = self._desk.notes(context)
        smaller = (
            context.reduced(severity, notes) if severity else context.checkpointed(cause, notes)
        )
        if smaller is None:
            return False
        self.context, self._archived = smaller, 0
        self.plan = structs.replace(self.plan, voided=0)
        self._drop_old_rounds()
        self.report.checkpoints.append(cause)
        return True

    def _drop_old_rounds(self) -> None:
        recent = min(islice(replies(self.request.history), REPLIES_WITH_ROUNDS), default=0)
        exchanges = tuple(e for e in self.plan.exchanges if e.start >= recent)
        state = self.context.state
        if state.checkpoint and len(exchanges) < len(self.plan.exchanges):
            history, rounds = self._lived(exchanges, {})
            if not can_answer(exchanges, history):  # a recent recall read from the old rounds
                return
            self.plan, self._rounds = structs.replace(self.plan, exchanges=exchanges), rounds
            checkpoint = structs.replace(state.checkpoint, at=settled_length(history))
            state = structs.replace(state, checkpoint=checkpoint)
            self.context = replace(self.context, history=history, state=state, earlier=None)

    def _lived(self, exchanges: Sequence[Exchange], known: Rounds) -> tuple[list[Item], Rounds]:
        return splice(self.request.history, exchanges, self.dialect, known)

    def _voided(self) -> int:
        checkpoint = self.context.state.checkpoint
        end = max(checkpoint.at if checkpoint else 0, self.plan.voided)
        return bisect_left(self.context.view.slots, end, key=lambda slot: slot.position)


def _shape(has_tools: bool, history: Sequence[Item]) -> tuple[bool, bytes]:
    return has_tools, history[-1].digest if history else b""
