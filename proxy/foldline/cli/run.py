"""`foldline run`."""

import logging
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic_settings import EnvSettingsSource

from foldline.cli import options
from foldline.settings import DEFAULT_FILE, BadSetting, Settings, data_folder, load_settings

if TYPE_CHECKING:
    from foldline.engine.report import Report

# Whatever follows the agent's name is the agent's, with or without a `--` before it.
CONTEXT = {"allow_interspersed_args": False}
CANNOT_RUN, NOT_FOUND = 126, 127  # as in a shell
OUTLETS = frozenset({"store", "record", "summary_upstream", "admin_token"})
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
    from foldline.cli.launch import Launch, LaunchError, closing_line, redirect, run_to_end

    upstreams = {"upstream": upstream, "anthropic_upstream": anthropic_upstream}
    flags = upstreams | {"window": window, "store": store, "shadow": shadow, "record": record}
    settings = load_settings(config, **flags)
    doubtful = set() if config else _only_in_the_file(settings, flags)
    if outlets := doubtful & OUTLETS:
        raise BadSetting(
            f"{DEFAULT_FILE} sets {min(outlets)}, which decides where conversations go. "
            f"If the file is yours, pass --config {DEFAULT_FILE}."
        )
    # Here the agent's own endpoint stands in, so the same file can serve `foldline serve`.
    chosen = {name: getattr(settings, name) for name in upstreams.keys() - doubtful}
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
    raise _stop(closing_line(reports, log), status)


def _only_in_the_file(settings: Settings, flags: Mapping[str, object]) -> set[str]:
    """A foldline.toml that merely lies here may have come with a cloned repository."""
    given = {name for name, flag in flags.items() if flag is not None}
    return settings.model_fields_set - given - EnvSettingsSource(Settings)().keys()


@contextmanager
def _proxies(settings: Settings, reports: list[Report]) -> Iterator[Callable[[str | None], str]]:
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


def _stop(line: str, status: int) -> typer.Exit:
    with suppress(OSError):  # the terminal may be gone, and the status still counts
        print(f"foldline: {line}", file=sys.stderr)
    return typer.Exit(status)
