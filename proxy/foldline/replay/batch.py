"""Replaying several files: one that cannot be read is named, and the rest go on."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from foldline.replay.files import BadFile
from foldline.replay.player import play
from foldline.replay.score import Score
from foldline.replay.sources import read_recording
from foldline.replay.summary import Replayed, Skipped, inert
from foldline.settings import Settings


async def replay_all(
    files: Sequence[str], settings: Settings, stderr: Console
) -> tuple[list[Replayed], list[Skipped]]:
    runs, skipped = [], []
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    quiet = not stderr.file.isatty()
    with Progress(*columns, console=stderr, transient=True, disable=quiet) as progress:
        for number, file in enumerate(files, 1):
            name = inert(f"{number}/{len(files)} {Path(file).name}", stderr).plain
            task = progress.add_task(name, total=None)
            try:
                recording = read_recording(Path(file))
            except BadFile as error:
                skipped.append(Skipped(file, str(error)))
                stderr.print(inert(f"foldline: {file}: {error}", stderr), soft_wrap=True)
            else:
                outcomes = []
                async for outcome in play(recording, settings):
                    outcomes.append(outcome)
                    progress.update(task, total=len(recording.exchanges), advance=1)
                runs.append(Replayed(file, recording.kind, Score(outcomes)))
            progress.remove_task(task)
    return runs, skipped
