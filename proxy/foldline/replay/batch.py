"""Replaying several files: one that cannot be read is named, and the rest go on."""

import asyncio
import gc
import logging
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from foldline.replay.files import BadFile
from foldline.replay.player import play
from foldline.replay.results import Replayed, Skipped
from foldline.replay.score import Score
from foldline.replay.sources import read_recording
from foldline.replay.summary import inert
from foldline.settings import Settings

# A worker takes 1.5 s to start, about as long as this much takes to replay.
SPREAD_FROM_BYTES = 1 << 20
# Each holds 150 MB of vocabulary and code, besides its file.
MOST_WORKERS = 8
# A recording lives to the end, and at the default of 700 the collector spends 13% on rescanning it.
OBJECTS_BETWEEN_COLLECTIONS = 100_000

Result = Replayed | Skipped


def replay_all(
    files: Sequence[str], settings: Settings, stderr: Console
) -> tuple[list[Replayed], list[Skipped]]:
    runs, skipped = [], []
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    quiet = not stderr.file.isatty()
    with Progress(*columns, console=stderr, transient=True, disable=quiet) as progress:
        replay = _side_by_side if _workers_for(files) > 1 else _one_by_one
        for result in replay(files, settings, progress):
            if isinstance(result, Replayed):
                runs.append(result)
            else:
                skipped.append(result)
                complaint = f"foldline: {result.file}: {result.error}"
                stderr.print(inert(complaint, stderr), soft_wrap=True)
    return runs, skipped


def _workers_for(files: Sequence[str]) -> int:
    """Only this process can read a pipe that it was given."""
    if not all(map(os.path.isfile, files)) or sum(map(os.path.getsize, files)) < SPREAD_FROM_BYTES:
        return 1
    return min(len(files), os.cpu_count() or 1, MOST_WORKERS)


def _one_by_one(files: Sequence[str], settings: Settings, progress: Progress) -> Iterator[Result]:
    for number, file in enumerate(files, 1):
        name = inert(f"{number}/{len(files)} {Path(file).name}", progress.console).plain
        task = progress.add_task(name, total=None)
        yield _replay(settings, file, Path(file), partial(progress.update, task, advance=1))
        progress.remove_task(task)


def _side_by_side(files: Sequence[str], settings: Settings, progress: Progress) -> Iterator[Result]:
    """At Ctrl-C the workers die without a word, and leave the talking to this process."""
    context, quietly = multiprocessing.get_context("spawn"), (signal.SIGINT, signal.SIG_DFL)
    with ProcessPoolExecutor(_workers_for(files), context, signal.signal, quietly) as pool:
        jobs = [pool.submit(_replay, settings, file, Path(file).resolve()) for file in files]
        for job in progress.track(jobs, description="files"):
            yield job.result()


def _replay(
    settings: Settings, file: str, path: Path, on_turn: Callable[..., None] | None = None
) -> Result:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    # The summary counts what the server would warn of turn by turn.
    logging.getLogger("foldline").setLevel(logging.ERROR)
    try:
        recording = read_recording(path)
    except BadFile as error:
        return Skipped(file, str(error))

    async def scored() -> Score:
        outcomes = []
        async for outcome in play(recording, settings):
            outcomes.append(outcome)
            if on_turn:
                on_turn(total=len(recording.exchanges))
        return Score(outcomes)

    return Replayed(file, recording.kind, asyncio.run(scored()))
