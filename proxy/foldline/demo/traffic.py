"""Agents that never stop, to give a dashboard something to show."""

import logging
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import httpx

from foldline.demo.agent import work
from foldline.demo.endpoint import MODEL, SMALL_MODEL
from foldline.demo.task import Audit

log = logging.getLogger("foldline")

# One agent for each: its model, its number of hosts, and whether their logs hold any trouble.
AGENTS = ((MODEL, 90, False), (MODEL, 60, True), (SMALL_MODEL, 25, True))
RETRY_SECONDS = 2


def drive(url: str, pause: float, runs: int | None = None) -> None:
    """Each agent does this many runs, or goes on for ever, and pauses after each turn."""

    def keep_working(agent: tuple[str, int, bool]) -> None:
        model, hosts, troubled = agent
        for _ in islice(count(), runs):
            # A learned window belongs to one key, so a new key meets the overflow anew.
            key = f"demo-{secrets.token_hex(4)}"
            try:
                httpx.get(f"{url}/models", trust_env=False)  # many agents start so
                for response in work(url, Audit(hosts, troubled=troubled), model, key):
                    response.raise_for_status()
                    time.sleep(pause)
            except httpx.HTTPError as error:
                log.warning("a run failed: %s", error)
                time.sleep(RETRY_SECONDS)

    with ThreadPoolExecutor(len(AGENTS)) as agents:
        list(agents.map(keep_working, AGENTS))
