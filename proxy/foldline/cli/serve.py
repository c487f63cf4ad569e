"""`foldline serve`."""

import signal
import sys
from functools import partial
from typing import Annotated

from foldline.cli import options
from foldline.cli.options import text
from foldline.server.interpreter import starting_up
from foldline.settings import BadSetting, load_settings


def serve(
    upstream: options.Upstream = None,
    anthropic_upstream: options.AnthropicUpstream = None,
    host: Annotated[str | None, text("ADDRESS", "Where to listen: 127.0.0.1.")] = None,
    port: Annotated[str | None, text("NUMBER", "The port: 8400.")] = None,
    workers: Annotated[str | None, text("NUMBER", "How many processes serve it: 1.")] = None,
    window: options.Window = None,
    store: options.Store = None,
    config: options.Config = None,
    shadow: options.Shadow = None,
    record: options.Record = None,
) -> None:
    """Run the proxy."""
    settings = load_settings(
        config,
        upstream=upstream,
        anthropic_upstream=anthropic_upstream,
        host=host,
        port=port,
        workers=workers,
        window=window,
        store=store,
        shadow=shadow,
        record=record,
    )
    if settings.require_upstream and not (settings.upstream or settings.anthropic_upstream):
        raise BadSetting("setting upstream: set FOLDLINE_UPSTREAM to your model endpoint's URL")
    # A container's first process ignores a signal that has no handler, and a stop is no failure.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))

    with starting_up():
        from foldline.server.app import create_app
        from foldline.server.serving import announce, listen, log_to_stderr, run_alone

        log_to_stderr()
        # Workers make their own. This one finds a bad setting once, before any of them starts.
        app = create_app(settings)
    listener = listen(settings)
    on_ready = partial(announce, settings, listener)
    if settings.workers == 1:
        run_alone(app, settings, listener, on_ready)
    else:
        from foldline.server.workers import run_workers

        run_workers(settings, listener, on_ready)
