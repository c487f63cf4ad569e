"""Which of a reply's calls foldline answers itself, and with what."""

from dataclasses import dataclass, field

from foldline.compact import Context
from foldline.dialects.base import Request
from foldline.dialects.reply import Round, Watch
from foldline.engine.report import Report
from foldline.history import Call, Originals, Tool
from foldline.session.archive import Archive
from foldline.session.plan import Answer, HiddenRound
from foldline.tools.pages import look_up
from foldline.tools.recall import RECALL, BadArguments, lookup_of, plain_request

# A model can page through 32,000 tokens in one turn, and cannot keep a turn from ending.
MOST_ROUNDS = 8
LAST_ROUND = "[foldline: this is the last answer in this turn. Go on with what you have.]"
GAVE_UP = "I kept asking for earlier parts of this conversation and did not get to an answer."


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


class Desk:
    """Serves one turn."""

    def __init__(
        self, request: Request, archive: Archive | None, report: Report, *, folding: bool
    ) -> None:
        self._request, self._archive, self._report = request, archive, report
        self._folding = folding and not request.untouchable
        self._rounds = 0
        taken = {tool.call_id for tool in request.tools}
        offered = request.tools and self._folding
        self.catalogue: tuple[Tool, ...] = (RECALL,) if offered and RECALL.name not in taken else ()
        self._own = {tool.name for tool in self.catalogue}

    @property
    def tools(self) -> tuple[Tool, ...]:
        """A model that calls again after its last answer is asked once more without them."""
        return self.catalogue if self._rounds <= MOST_ROUNDS else ()

    def notes(self, context: Context) -> str:
        """What must stay in sight after a fold."""
        return ""

    def watch(self, context: Context) -> Watch:
        return Watch(self._own.__contains__, RECALL.name if self._takes_text(context) else "")

    async def review(self, round_: Round, context: Context) -> Verdict:
        asked = plain_request(round_.text) if self._takes_text(context) else None
        calls = [asked] if asked else round_.calls
        own = [call for call in calls if asked or call.name in self._own]
        if not own:
            return Verdict([None] * len(calls))
        self._rounds += 1
        alone = len(own) == len(calls)
        answers = [await self._recall(c, context, len(own)) if c in own else None for c in calls]
        if not alone or not round_.finished:
            return Verdict(answers, hides_text=bool(asked))
        if self._rounds > MOST_ROUNDS + 1:
            self._report.events["gave_up"] += 1
            return Verdict(answers, dropped=True, hides_text=bool(asked), notice=GAVE_UP)
        if self._rounds > MOST_ROUNDS:
            answers = [Answer(LAST_ROUND, failed=True)] * len(calls)
        return Verdict(answers, again=True, hides_text=bool(asked))

    def _takes_text(self, context: Context) -> bool:
        """An agent without tools has its model ask in plain text, once a digest has said how."""
        folded = context.state.checkpoint is not None
        return self._folding and folded and not self._request.tools and self._request.can_recall

    async def _recall(self, call: Call, context: Context, sharing: int) -> Answer:
        self._report.events["recalls"] += 1
        note = LAST_ROUND if self._rounds == MOST_ROUNDS else ""
        room = context.rules.inline_tokens
        if context.spare is not None:
            room = min(room, max(context.spare, 0) // (2 * sharing))
        try:
            lookup = lookup_of(call, room)
        except BadArguments as error:
            self._report.events["recall_misses"] += 1
            return Answer(f"{note}[foldline: {error}]", failed=True)
        if not lookup.ref or Originals(context.history).find(lookup.ref):
            return Answer(note, lookup)
        archive, tenant = self._archive, self._report.tenant
        page = look_up(lookup, (), await archive.find(tenant, lookup.ref) if archive else None)
        self._report.events["recall_misses"] += not page.found
        return Answer(note + page.text, failed=not page.found)
