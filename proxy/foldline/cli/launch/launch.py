"""An agent's command, before it starts."""

import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

QUESTION_SECONDS = 60  # opencode answers in about one, but its first start may install plugins


class LaunchError(Exception):
    """The agent's endpoint cannot be told. A guess could send its key to the wrong place."""


@dataclass
class Launch:
    argv: list[str]
    env: dict[str, str]
    scratch: Path
    """A private folder that lasts as long as the agent."""
    proxy_for: Callable[[str | None], str]
    """From an endpoint's base URL, or None for the providers' own, to the origin of its proxy."""
    upstream: str | None = None
    """The user's choice, which wins over the agent's own."""
    anthropic_upstream: str | None = None

    def openai_proxy(self, found: str | None) -> str:
        return self.proxy_for(self.upstream or found or None) + "/v1"

    def anthropic_proxy(self, found: str | None) -> str:
        """Anthropic's clients add /v1 themselves."""
        return self.proxy_for(self.anthropic_upstream or self.upstream or found or None)

    @property
    def options(self) -> list[str]:
        """The agent's arguments up to `--`, after which none is an option."""
        return self.argv[1 : [*self.argv, "--"].index("--")]

    def values_of(self, *names: str) -> list[str]:
        return [value for value, _ in self._uses_of(names)]

    def add_option(self, *names: str, value: str) -> None:
        """Add an option after the user's last of that name, so that it wins, or else first."""
        place = max((end for _, end in self._uses_of(names)), default=1)
        self.argv[place:place] = [names[0], value]

    def _uses_of(self, names: tuple[str, ...]) -> Iterator[tuple[str, int]]:
        """Each `--name value`, `--name=value` or `-nvalue`: its value, and its end in argv."""
        for place, word in enumerate(self.options, 1):
            for name in names:
                if word == name and place < len(self.options):
                    yield self.argv[place + 1], place + 2
                elif word.startswith(f"{name}=" if name.startswith("--") else name):
                    yield word.removeprefix(name).removeprefix("="), place + 1

    def ask_agent(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run one of the agent's own commands that only prints."""
        command = [self.argv[0], *arguments]
        try:
            return subprocess.run(
                command,
                env=self.env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                timeout=QUESTION_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            raise LaunchError(f"`{' '.join(command)}` did not answer") from error


def read_config(path: Path, parse: Callable[[str], Any]) -> dict[str, Any]:
    try:
        text = path.read_text("utf-8-sig") if path.exists() else ""
        return dict(parse(text)) if text.strip() else {}
    except (OSError, TypeError, ValueError) as error:
        raise LaunchError(f"cannot read {path}: {error}") from error
