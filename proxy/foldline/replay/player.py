"""Playing a recording through foldline, one turn at a time."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator

from foldline.engine.ports import Incoming
from foldline.engine.report import Report
from foldline.replay.cache import PrefixCache
from foldline.replay.offline import TENANT, OfflineEngine
from foldline.replay.recording import Recording, prompt_of
from foldline.replay.score import Outcome
from foldline.replay.stage import DeafAgent, RecordedEndpoint
from foldline.session.items import KnownItems, weight_of
from foldline.session.recent import Recent
from foldline.settings import Settings
from foldline.turn import Turn


async def play(recording: Recording, settings: Settings) -> AsyncIterator[Outcome]:
    engine = OfflineEngine(settings, recording)
    known: KnownItems = Recent(settings.cache_mb << 20, weight_of)
    plain_caches: dict[str, PrefixCache] = defaultdict(PrefixCache)
    caches: dict[str, PrefixCache] = defaultdict(PrefixCache)
    for exchange in recording.exchanges:
        dialect, model = exchange.form.dialect, exchange.model
        endpoint = RecordedEndpoint(exchange, caches[model], known, recording.window)
        endpoint.window = window = await engine.windows.of(TENANT, endpoint, model)
        plain = plain_caches[model].admit(prompt_of(engine.cue(exchange)))
        agent, report = DeafAgent(), Report(dialect.name, TENANT)
        await Turn(engine, Incoming(dialect, b"", TENANT), endpoint, agent, report).run()
        yield Outcome(
            model,
            window.tokens if window else None,
            plain,
            endpoint.accepted,
            answered=agent.status == 200,
            checkpoints=report.checkpoints,
            passed=report.passed,
        )
        await asyncio.sleep(0)  # nothing in a turn has to wait, and Ctrl-C needs a moment that does
