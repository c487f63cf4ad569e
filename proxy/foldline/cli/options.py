"""Flags that several commands share. They are text here, so that the settings judge them all."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option


def text(metavar: str, meaning: str) -> Any:
    return Option(metavar=metavar, help=meaning, show_default=False)


Upstream = Annotated[str | None, text("URL", "What OPENAI_BASE_URL was, /v1 included.")]
AnthropicUpstream = Annotated[str | None, text("URL", "What ANTHROPIC_BASE_URL was.")]
Window = Annotated[str | None, text("TOKENS", "The model's context window.")]
Store = Annotated[str | None, text("PATH|URL", "An SQLite file, or redis://…")]
Record = Annotated[Path | None, text("DIR", "Keep each upstream request and reply there.")]
Config = Annotated[Path | None, text("FILE", "Settings, in place of ./foldline.toml.")]
Shadow = Annotated[
    bool | None, Option("--shadow", help="Change no request; report what would be saved.")
]
