"""Which of a reply's calls foldline keeps from the agent, and what the model is told instead."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from msgspec import structs

from foldline.compact import Context
from foldline.dialects.base import Request
from foldline.dialects.reply import Round, Watch
from foldline.engine.answers import earlier_result, recalled, refused
from foldline.engine.checks import Checks
from foldline.engine.report import Report
from foldline.guards import Guards
from foldline.history import Call, Item, Tool
from foldline.session.archive import Archive
from foldline.session.memory import Derived
from foldline.session.plan import Answer, HiddenRound, Plan
from foldline.tools.board import BOARD, finishes_planning, write
from foldline.tools.recall import RECALL, BadArguments, plain_request

# A model can page through 32,000 tokens in one turn, and cannot keep a turn from ending.
MOST_ROUNDS = 8
# A recall reads the whole history once, so this bounds the work that one reply can ask for.
MOST_RECALLS = 32
TOO_MANY = f"[foldline: at most {MOST_RECALLS} calls of one reply are answered. Ask again.]"
LAST_ROUND = "[foldline: this is the last answer in this turn. Go on with what you have.]"
GAVE_UP = "I kept asking for earlier parts of this conversation and did not get to an answer."
STOPPED = "foldline stopped this run: the same call kept giving the same result."
KEPT_BACK = "foldline's path guard refused a call, and the turn ends here: {reason}."


@dataclass(frozen=True)
class Verdict:
    answers: list[Answer | None] = field(default_factory=list)
    """One for each call of the round; None where the agent gets the call."""
    again: bool = False
    """The agent gets none of the calls, and the model is asked again."""
    dropped: bool = False
    """The model is not shown this round either."""
    hides_text: bool = False
    notice: str = ""
    """Said to the agent, where the turn ends without what the model meant to do."""

    @property
    def hidden(self) -> set[int]:
        return {place for place, answer in enumerate(self.answers) if answer}

    def record(self, round_: Round) -> HiddenRound | None:
        """The round as the model is to see it from now on."""
        return None if self.dropped else HiddenRound(tuple(round_.elements), tuple(self.answers))


class Shared(Protocol):
    """What the desks of all turns work with."""

    guards: Guards
    archive: Archive | None

    @property
    def tools(self) -> tuple[Tool, ...]: ...


class Desk:
    """Serves one turn."""

    def __init__(
        self, request: Request, plan: Plan, shared: Shared, report: Report, *, folding: bool
    ) -> None:
        self._request, self._archive, self._report = request, shared.archive, report
        self._folding = folding and not request.untouchable
        self._checks = Checks(request, shared.guards, plan.repeats, report, folding=folding)
        self._board = plan.board
        self._rounds = 0
        taken = {tool.call_id for tool in request.tools}
        offered = shared.tools if request.tools and not request.untouchable else ()
        # Shadow mode adds none of them, but counts what they would cost.
        self.counted_tools = tuple(tool for tool in offered if tool.name not in taken)
        self.catalogue = self.counted_tools if folding else ()
        self._own = {tool.name for tool in self.catalogue}

    @property
    def tools(self) -> tuple[Tool, ...]:
        """A model that calls again after its last answer is asked once more without them."""
        return self.catalogue if self._rounds <= MOST_ROUNDS else ()

    def notes(self, context: Context) -> str:
        """What must stay in sight after a fold."""
        return self._board.shown() if self._board.tasks else ""

    def noted_in(self, ended: Derived) -> Derived:
        """The turn with what its rounds changed, which only this reply's continuation may find."""
        board, repeats = self._board, self._checks.repeats_in_a_row
        if (board, repeats) == (ended.plan.board, ended.plan.repeats):
            return ended
        return replace(ended, plan=structs.replace(ended.plan, board=board, repeats=repeats))

    def watch(self, context: Context) -> Watch:
        return Watch(
            lambda tool: tool in self._own or self._checks.may_stop(tool),
            RECALL.name if self._takes_text(context) else "",
            self._checks.strict,
        )

    async def review(self, round_: Round, context: Context) -> Verdict:
        checks = self._checks
        checks.begin(round_, context.history)
        asked = plain_request(round_.text) if self._takes_text(context) else None
        calls = [asked] if asked and not round_.calls else round_.calls
        in_text = calls is not round_.calls
        if checks.stops_the_run(calls):
            return _ending(round_, calls, STOPPED, in_text)
        own = {at for at, call in enumerate(calls) if in_text or call.name in self._own}
        refusals = checks.refusals(calls, own)
        must_pass = self._rounds >= MOST_ROUNDS or any(map(finishes_planning, calls))
        repeats = checks.repeats(round_, must_pass=must_pass)
        kept = len({*own, *refusals, *repeats})
        if not kept:
            return Verdict([None] * len(calls))
        self._rounds += 1
        if repeats and checks.rejects:
            unsent = not self._request.stream
            return Verdict([Answer()] * len(calls), again=True, dropped=True, hides_text=unsent)
        again = kept == len(calls) and round_.finished
        # A call without an id, as in the old `functions` form, cannot be given a result.
        unanswerable = any(not calls[at].id for at in refusals) and self._request.untouchable
        if again and (self._rounds > MOST_ROUNDS + 1 or unanswerable):
            self._report.events["gave_up"] += 1
            reason = next(iter(refusals.values()), None)
            notice = KEPT_BACK.format(reason=reason) if reason else GAVE_UP
            return _ending(round_, calls, notice, in_text)
        if again and self._rounds > MOST_ROUNDS and not refusals:
            last: list[Answer | None] = [Answer(LAST_ROUND, failed=True)] * len(calls)
            return Verdict(last, again=True, hides_text=in_text)
        answers = await self._answers(calls, own, repeats, context, whole=round_.finished)
        answers |= {at: refused(reason) for at, reason in refusals.items()}
        return Verdict([*map(answers.get, range(len(calls)))], again, hides_text=in_text)

    def _takes_text(self, context: Context) -> bool:
        """An agent without tools has its model ask in plain text, once a digest has said how."""
        folded = context.state.checkpoint is not None
        return self._folding and folded and not self._request.tools and self._request.can_recall

    async def _answers(
        self,
        calls: Sequence[Call],
        own: set[int],
        repeats: Mapping[int, Item],
        context: Context,
        *,
        whole: bool,
    ) -> dict[int, Answer]:
        room = context.rules.inline_tokens
        if context.spare is not None:
            room = min(room, max(context.spare, 0) // (2 * max(len(own) + len(repeats), 1)))
        answers = {at: earlier_result(result, context, room) for at, result in repeats.items()}
        for number, at in enumerate(sorted(own)):
            if calls[at].name == BOARD.name:
                answers[at] = self._write(calls[at]) if whole else Answer(failed=True)
            elif number >= MOST_RECALLS:
                answers[at] = Answer(TOO_MANY, failed=True)
            else:
                answers[at] = await recalled(calls[at], context, room, self._archive, self._report)
        if self._rounds == MOST_ROUNDS:
            return {at: structs.replace(a, note=LAST_ROUND + a.note) for at, a in answers.items()}
        return answers

    def _write(self, call: Call) -> Answer:
        try:
            self._board, note = write(self._board, call)
        except BadArguments as error:
            return Answer(f"[foldline: {error}]", failed=True)
        self._report.events["board_writes"] += 1
        return Answer(note)


def _ending(round_: Round, calls: Sequence[Call], notice: str, in_text: bool) -> Verdict:
    """None of the calls is made, and the agent is told why in the model's place."""
    gap = "\n\n" if round_.text and not in_text else ""
    return Verdict([Answer()] * len(calls), dropped=True, hides_text=in_text, notice=gap + notice)
