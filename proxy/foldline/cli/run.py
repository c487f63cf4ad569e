"""`foldline run`."""

import logging
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

from foldline.cli import options
from foldline.settings import BadSetting, Settings, data_folder, load_settings

if TYPE_CHECKING:
    from foldline.engine.report import Report

# Whatever follows the agent's name is the agent's, with or without a `--` before it.
CONTEXT = {"allow_interspersed_args": False}
CANNOT_RUN, NOT_FOUND = 126, 127  # as in a shell
LOG_BYTES = 5 << 20  # some 30,000 turns


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- AGENT ARGS", hidden=True)],
    upstream: options.Upstream = None,
    anthropic_upstream: options.AnthropicUpstream = None,
    window: options.Window = None,
    store: options.Store = None,
    config: options.Config = None,
    shadow: options.Shadow = None,
    record: options.Record = None,
) -> None:
    """Run an agent, with a proxy in front of the endpoint that it would have used."""
    from foldline.cli.launch import Launch, LaunchError, redirect, run_to_end

    flags = {"upstream": upstream, "anthropic_upstream": anthropic_upstream}
    settings = load_settings(
        config, window=window, store=store, shadow=shadow, record=record, **flags
    )
    # A foldline.toml that merely lies here, perhaps in a cloned repository, gets no one's key.
    chosen = {
        name: getattr(settings, name)
        for name, flag in flags.items()
        if flag or config or os.environ.get(f"FOLDLINE_{name.upper()}")
    }
    if not shutil.which(command[0]) and not os.path.exists(command[0]):
        raise _stop(f"{command[0]}: command not found", NOT_FOUND)
    log = _log_to_file()
    reports: list[Report] = []
    with (
        TemporaryDirectory(prefix="foldline-") as scratch,
        _proxies(settings, reports) as proxy_for,
    ):
        launch = Launch(list(command), dict(os.environ), Path(scratch), proxy_for, **chosen)
        try:
            redirect(launch)
            status = run_to_end(launch.argv, launch.env)
        except LaunchError as error:
            raise _stop(str(error), 2) from None
        except OSError as error:
            raise _stop(f"cannot run {command[0]}: {error.strerror}", CANNOT_RUN) from None
    raise _stop(summary(reports, log), status)


@contextmanager
def _proxies(settings: Settings, reports: list["Report"]) -> Iterator[Callable[[str | None], str]]:
    """One for each endpoint, so that a key can only go where the agent meant it to."""
    from foldline.server.app import create_app
    from foldline.server.serving import in_background

    @cache
    def proxy_for(upstream: str | None) -> str:
        values: dict[str, Any] = dict(settings, upstream=upstream, anthropic_upstream=None)
        try:
            own = Settings(**values)
        except ValueError:
            raise BadSetting(
                "the agent's base URL must be like https://host/v1, with no user or password"
            ) from None
        return running.enter_context(in_background(create_app(own, [reports.append])))

    with ExitStack() as running:
        yield proxy_for


def _log_to_file() -> Path:
    """The terminal is the agent's. A log that cannot be written is no reason to stop it."""
    from logging.handlers import RotatingFileHandler

    path = data_folder() / "run.log"
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    handler = RotatingFileHandler(path, "a", LOG_BYTES, 1, "utf-8", delay=True)
    logging.basicConfig(format="%(asctime)s [%(process)d] %(message)s", handlers=[handler])
    logging.getLogger("foldline").setLevel(logging.INFO)
    logging.captureWarnings(True)
    return path


def summary(reports: Sequence["Report"], log: Path) -> str:
    turns = [report for report in reports if report.tokens_in and not report.passed]
    if not reports:
        return "no tokens saved, since no model call came through the proxy"
    if not turns:
        return f"no tokens saved in {_counted(len(reports), 'request')}; {log} says why"
    asked = sum(turn.tokens_in for turn in turns)
    hidden_rounds = (usage for turn in turns for usage in turn.usage[:-1])
    sent = sum(turn.tokens_sent for turn in turns) + sum(usage.prompt for usage in hidden_rounds)
    folds = sum(len(turn.checkpoints) for turn in turns)
    return (
        f"{'would have sent' if turns[0].shadow else 'sent'} {sent:,} prompt tokens for the "
        f"agent's {asked:,} ({abs(asked - sent) / asked:.0%} {'more' if sent > asked else 'saved'})"
        f" in {_counted(len(turns), 'call')}, with {_counted(folds, 'fold')}"
    )


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _stop(line: str, status: int) -> typer.Exit:
    with suppress(OSError):  # the terminal may be gone, and the status still counts
        print(f"foldline: {line}", file=sys.stderr)
    return typer.Exit(status)
