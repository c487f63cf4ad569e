"""The calls that foldline kept from the agent in a turn, read back from that turn's plans."""

from collections.abc import Iterator
from typing import NamedTuple

from foldline.dialects import DIALECTS
from foldline.session import plan
from foldline.session.journal import Session, TurnRecord
from foldline.session.plan import Answer, HiddenRound
from foldline.session.rounds import calls_in
from foldline_storage import Store


class HiddenCall(NamedTuple):
    asked: str
    answer: Answer


async def hidden_calls(store: Store, session: Session, turn: TurnRecord) -> list[HiddenCall]:
    """A turn files a plan as it was first asked, and one as it ended, with its own rounds."""
    records = await store.peek(session.plans, turn.plans)
    match [plan.decode(records.get(key, b"")) for key in turn.plans]:
        case [plan.Plan() as asked, plan.Plan() as ended]:
            own = [each for each in ended.exchanges[-1:] if each not in asked.exchanges]
            return [call for each in own for r in each.rounds for call in _calls(r, session)]
    return []


def _calls(round_: HiddenRound, session: Session) -> Iterator[HiddenCall]:
    """A model without tools asks in the text of its reply."""
    dialect = next(each for each in DIALECTS if each.name == session.dialect)
    reply = [item for element in round_.elements for item in dialect.read(element)]
    asked = [f"{call.name} {call.arguments}" for call in calls_in(reply)]
    asked = asked or ["".join([item.text for item in reply])]
    return (HiddenCall(a, b) for a, b in zip(asked, round_.answers, strict=False) if b)
