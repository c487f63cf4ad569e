"""The services of the compose file's demo: `python -m foldline.demo endpoint` and `traffic`."""

import typer
import uvicorn

from foldline.demo.endpoint import create_endpoint
from foldline.demo.traffic import drive

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)


@app.command()
def endpoint(host: str = "127.0.0.1", port: int = 8500) -> None:
    """Serve the scripted model."""
    uvicorn.run(create_endpoint(), host=host, port=port, access_log=False)


@app.command()
def traffic(url: str, pause: float = 0.5, runs: int | None = None) -> None:
    """Run agents against a foldline that stands in front of the scripted model."""
    drive(url, pause, runs)


app()
