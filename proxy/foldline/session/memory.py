"""Plans, found in this process if it served the last turn, and in the store if it did not."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from msgspec import structs

from foldline.compact import View
from foldline.session import plan as records
from foldline.session.items import weight_of
from foldline.session.keys import Keys
from foldline.session.plan import Plan
from foldline.session.recent import Recent
from foldline.session.rounds import Rounds
from foldline.session.vault import Vault
from foldline_storage import Entry

PLAN_BYTES = 1000


@dataclass(frozen=True)
class Derived:
    """What a turn worked out from its plan. It spares the next turn the same work."""

    plan: Plan
    view: View
    shape: tuple[bool, bytes]
    """Whether the agent had tools, and the digest of the view's last item."""
    rounds: Rounds

    def leads_to(self, plan: Plan) -> bool:
        exchanges = self.plan.exchanges
        return (
            plan.fold.checkpoint == self.plan.fold.checkpoint
            and plan.exchanges[: len(exchanges)] == exchanges
        )


@dataclass(frozen=True)
class Found:
    plan: Plan = field(default_factory=Plan)
    derived: Derived | None = None
    derived_key: str = ""
    by_request: bool = False
    here: bool = False
    """This process made the plan, so it is likely to serve the next turn too."""


class Memory:
    def __init__(
        self, vault: Vault, capacity: int, *, stores_summaries: bool, may_lag: bool
    ) -> None:
        """`may_lag`: a plan with nothing new but figures may reach the store after the reply."""
        self._vault, self._stores_summaries, self._may_lag = vault, stores_summaries, may_lag
        self._plans: Recent[str, Plan] = Recent(capacity // 4, _plan_weight)
        self._derived: Recent[str, Derived] = Recent(capacity * 3 // 4, _derived_weight)

    async def find(self, keys: Keys) -> Found:
        earlier = keys.earlier()
        best = next(earlier, None)
        if best is None:
            return Found(Plan(audience=keys.audience()))
        candidates, at, plan = [best], 0, self._plans.get(best)
        if plan is None:
            candidates += earlier
            at, plan = await self._best_known(keys.shelf, candidates)
        if plan is None:
            return Found(Plan(audience=keys.audience()))
        if plan.audience and keys.is_private(at):
            plan = structs.replace(plan, audience=b"")
        elif plan.audience:
            plan = plan.for_audience(keys.audience())
        found = Found(plan, by_request=at == 1, here=self._plans.get(candidates[at]) is plan)
        for key in candidates[at:]:
            derived = self._derived.get(key)
            if derived and derived.leads_to(plan):
                return Found(plan, derived, key, found.by_request, found.here)
        return found

    async def _best_known(self, shelf: str, keys: list[str]) -> tuple[int, Plan | None]:
        stored = await self._vault.first(shelf, keys)
        for at, key in enumerate(keys):
            plan = self._plans.get(key)
            if plan is None and stored and stored.key == key:
                plan = records.decode(stored.value)
            if plan:
                return at, plan
        return 0, None

    async def save(
        self, keys: Keys, mark: bytes, asked: Derived, ended: Derived, found: Found
    ) -> tuple[str, str]:
        """File the turn as first asked, and as it ended in this mark's reply. Returns both keys."""
        request, reply = keys.request(), keys.after(mark)
        self._plans.put(request, asked.plan)
        self._plans.put(reply, ended.plan)
        # A conversation keeps one view, not one for each of its turns. An agent that alters
        # replies was found by its request last time, and will be again.
        self._derived.discard(found.derived_key)
        self._derived.put(*((request, asked) if found.by_request else (reply, ended)))
        entries = self._entries(keys.shelf, {request: asked.plan, reply: ended.plan})
        # If a crash swallows such a record, the one before it gives the same edits.
        routine = found.here and ended.plan.without_figures() == found.plan.without_figures()
        if routine and self._may_lag:
            self._vault.put_later(entries)
        else:
            await self._vault.put(list(entries))
        return request, reply

    def _entries(self, shelf: str, plans: Mapping[str, Plan]) -> Iterator[Entry]:
        for key, plan in plans.items():
            kept = plan if self._stores_summaries else records.without_summary(plan)
            yield Entry(shelf, key, records.encode(kept))


def _plan_weight(plan: Plan) -> int:
    newest = plan.exchanges[-1].rounds if plan.exchanges else ()
    return PLAN_BYTES + sum(len(element) for round_ in newest for element in round_.elements)


def _derived_weight(derived: Derived) -> int:
    rounds = sum([weight_of(items) for items in derived.rounds.values()])
    return PLAN_BYTES + derived.view.weight + rounds
