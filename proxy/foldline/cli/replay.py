"""`foldline replay`."""

import json
from typing import Annotated

import typer

from foldline.cli import options
from foldline.settings import load_settings


def replay(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE",
            help="Request bodies, messages, or Claude Code or Codex session logs: "
            "JSON or JSON Lines, plain or gzipped, up to 256 MB each.",
        ),
    ],
    window: options.Window = None,
    config: options.Config = None,
    in_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
) -> None:
    """Show what foldline would have saved on recorded runs, offline."""
    settings = load_settings(config, window=window)
    from rich.console import Console

    from foldline.replay.batch import replay_all
    from foldline.replay.results import as_json
    from foldline.replay.summary import show

    runs, skipped = replay_all(files, settings, Console(stderr=True))
    if in_json:
        print(json.dumps(as_json(runs, skipped)))
    elif runs:
        show(runs, Console(markup=False, highlight=False, emoji=False))
    raise typer.Exit(1 if skipped else 0)
