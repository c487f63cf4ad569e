"""`foldline serve`."""

import logging
from typing import Annotated

from foldline.cli import options
from foldline.cli.options import text
from foldline.settings import load_settings


def serve(
    upstream: options.Upstream = None,
    anthropic_upstream: options.AnthropicUpstream = None,
    host: Annotated[str | None, text("ADDRESS", "Where to listen: 127.0.0.1.")] = None,
    port: Annotated[str | None, text("NUMBER", "The port: 8400.")] = None,
    window: options.Window = None,
    store: options.Store = None,
    config: options.Config = None,
    shadow: options.Shadow = None,
) -> None:
    """Run the proxy."""
    settings = load_settings(
        config,
        upstream=upstream,
        anthropic_upstream=anthropic_upstream,
        host=host,
        port=port,
        window=window,
        store=store,
        shadow=shadow,
    )
    import uvicorn

    from foldline.server.app import create_app
    from foldline.server.serving import UVICORN, listen, origin_of

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("foldline").setLevel(logging.INFO)
    app = create_app(settings)
    listener = listen(settings)
    logging.getLogger("foldline").info("set OPENAI_BASE_URL=%s/v1", origin_of(listener))
    uvicorn.Server(uvicorn.Config(app, **UVICORN)).run([listener])
