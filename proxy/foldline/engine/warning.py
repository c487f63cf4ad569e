"""The overflow error that an agent gets before its history reaches one of foldline's limits.

Agents compact when the reported usage is high, which behind foldline it never is, or when they are
refused for size. Their compaction request looks like any other and holds the same history, so after
one refusal the conversation is let through for a while.
"""

import logging
from time import time

from foldline.dialects.base import Refusal
from foldline.engine.limits import NEAR
from foldline.engine.parsing import Parsed
from foldline.engine.report import Report
from foldline.session.recent import Recent
from foldline.session.vault import Vault
from foldline_storage import Entry

log = logging.getLogger("foldline")

# A warning lasts for its own period and the next: time for a person to type /compact.
PERIOD_SECONDS = 600
REMEMBERED = 1000


class Warnings:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._given: Recent[str, bool] = Recent(REMEMBERED, int)

    async def due(self, parsed: Parsed, report: Report) -> Refusal | None:
        request, (taken, limit) = parsed.request, parsed.nearest_limit
        # A request that forbids tools or names compaction may be that compaction itself.
        if taken < NEAR or not request.can_recall or await self._stands(parsed, report.session):
            return None
        report.events["budget_errors"] += 1
        advice = f"It is near foldline's limit of {limit}: compact the conversation."
        log.warning(
            "%s: the agent is told that its history is too long. %s", report.session, advice
        )
        window = report.window or report.tokens_in // 2
        return parsed.dialect.overflow(request, window, max(report.tokens_in, window + 1), advice)

    async def _stands(self, parsed: Parsed, session: str) -> bool:
        """Whether any replica has warned this conversation lately. If not, this one now has."""
        period, shelf = int(time() // PERIOD_SECONDS), parsed.keys.shelf
        keys = [f"warned/{session}/{period - age}" for age in (0, 1)]
        if any(map(self._given.get, keys)) or await self._vault.first(shelf, keys):
            return True
        self._given.put(keys[0], True)
        await self._vault.put([Entry(shelf, keys[0], b"")])
        return False
