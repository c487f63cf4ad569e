"""What all turns share."""

from collections.abc import Callable
from datetime import timedelta
from time import time

from foldline.compact import Policy, Rules, Signals
from foldline.dialects.base import Rendered, Request
from foldline.engine.parsing import Parsed, parse
from foldline.engine.ports import Incoming
from foldline.engine.scribe import Scribe
from foldline.engine.summary import Summariser
from foldline.engine.warning import Warnings
from foldline.engine.windows import Windows
from foldline.guards import Guards, PathGuard, SearchGuard, repetition
from foldline.session.archive import Archive
from foldline.session.items import KnownItems, weight_of
from foldline.session.links import Links
from foldline.session.memory import Memory
from foldline.session.plan import Plan
from foldline.session.recent import Recent
from foldline.session.vault import Vault
from foldline.settings import BadSetting, Settings
from foldline.tools.board import BOARD
from foldline.tools.recall import RECALL
from foldline_storage import Store, open_store

# Where a provider charges for writing to its cache, this is the usual price against a fresh token.
WRITE_PREMIUM = 1.25


class Engine:
    def __init__(
        self, settings: Settings, store: Store, on_store_failure: Callable[[], None] = lambda: None
    ) -> None:
        self.settings = settings
        self.rules = Rules(
            policy=settings.policy,
            inline_tokens=settings.inline_tokens,
            max_item_tokens=settings.max_item_tokens,
            pinned_tools=settings.pinned_tools,
            exempt_tools=settings.exempt_tools,
            disabled=settings.disable,
            remark=repetition.hint if settings.repetition_hints else None,
        )
        self.guards = guards_for(settings)
        self.tools = (RECALL, BOARD) if settings.task_board else (RECALL,)
        self.summariser = Summariser(settings) if settings.summary_model else None
        cache_bytes = settings.cache_mb << 20
        self.vault = Vault(store, on_store_failure)
        self._items: KnownItems = Recent(cache_bytes * 2 // 3, weight_of)
        self.memory = Memory(
            self.vault,
            cache_bytes // 3,
            stores_summaries=settings.archive,
            may_lag=_plans_may_lag(settings),
        )
        self.links = Links(self.vault)
        self.warnings = Warnings(self.vault)
        self.archive = Archive(self.vault) if settings.archive else None
        self.scribe = Scribe(self.vault, keeps_text=settings.archive)
        self.windows = Windows(settings)

    async def parse(self, incoming: Incoming) -> Parsed:
        return await parse(incoming, self._items, shadow=self.settings.shadow)

    async def relinked(self, incoming: Incoming, reply_id: str) -> Rendered | None:
        """A request that goes on from a stored reply is changed only if that had hidden calls."""
        repair = reply_id and await self.links.repair_for(incoming.tenant, reply_id)
        return incoming.dialect.relink(incoming.body, repair) if repair else None


def _plans_may_lag(settings: Settings) -> bool:
    """Not where another process may serve the next turn, nor in a trial, which must repeat."""
    alone = settings.workers == 1 and "://" not in settings.store
    return alone and settings.policy is not Policy.BUDGET_PRESSURE


def store_for(settings: Settings) -> Store:
    try:
        return open_store(settings.store, timedelta(days=settings.retention_days).total_seconds())
    except ValueError as error:
        raise BadSetting(f"setting store: {error}") from None


def guards_for(settings: Settings) -> Guards:
    folders = settings.read_only_paths, settings.read_write_paths, settings.working_dir
    return Guards(
        SearchGuard(settings.repeated_searches, settings.search_tools, settings.terminal_tools),
        settings.repetition_hints,
        settings.stop_after_repeats,
        PathGuard(*folders, settings.unguarded_tools) if settings.guards_paths else None,
    )


def signals_for(incoming: Incoming, request: Request, plan: Plan) -> Signals:
    """Only a cache that the request asks for is taken to expire: a local model's may never."""
    lasts = request.cache_seconds
    return Signals(
        requested=incoming.wants_checkpoint,
        can_recall=request.can_recall and not request.untouchable,
        cache_is_cold=bool(lasts and plan.written and time() - plan.written > lasts),
        write_price=WRITE_PREMIUM if lasts else 1.0,
    )
