"""How each agent finds its endpoint, and how one process of it is pointed at a proxy instead."""

from pathlib import Path

from . import claude_code, codex, environment, opencode
from .closing import closing_line
from .launch import Launch, LaunchError
from .process import run_to_end

__all__ = ["Launch", "LaunchError", "closing_line", "redirect", "run_to_end"]

AGENTS = {"claude": claude_code, "codex": codex, "opencode": opencode}


def redirect(launch: Launch) -> None:
    """Change the launch's arguments and environment so that model calls go through a proxy."""
    AGENTS.get(Path(launch.argv[0]).stem, environment).redirect(launch)
    environment.keep_loopback_direct(launch.env)
