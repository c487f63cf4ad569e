"""Claude Code, whose settings files win over its environment."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .launch import Launch, LaunchError, read_config

VARIABLE = "ANTHROPIC_BASE_URL"


def redirect(launch: Launch) -> None:
    given = _given_settings(launch)
    found = _base_url(given) or next(filter(None, _base_urls(launch)), None)
    launch.env[VARIABLE] = proxy = launch.anthropic_proxy(found)
    # Only the last --settings counts, so ours carries the user's. In a file: it may hold a key.
    path = launch.scratch / "claude-settings.json"
    path.write_text(json.dumps(given | {"env": given.get("env", {}) | {VARIABLE: proxy}}))
    launch.add_option("--settings", value=str(path))


def _base_url(settings: dict[str, Any]) -> str | None:
    return (settings.get("env") or {}).get(VARIABLE)


def _given_settings(launch: Launch) -> dict[str, Any]:
    given = ["{}", *launch.values_of("--settings")][-1]
    if given.lstrip().startswith("{"):
        try:
            return dict(json.loads(given))
        except ValueError as error:
            raise LaunchError(f"--settings is not JSON: {error}") from error
    if not Path(given).exists():
        raise LaunchError(f"--settings names {given}, which does not exist")
    return read_config(Path(given), json.loads)


def _base_urls(launch: Launch) -> Iterator[str | None]:
    """What each source says, the strongest first."""
    if launch.upstream or launch.anthropic_upstream:
        return
    sources = ["user,project,local", *launch.values_of("--setting-sources")][-1]
    moved = launch.env.get("CLAUDE_CONFIG_DIR")
    state = read_config(Path(moved or Path.home(), ".claude.json"), json.loads)
    user = Path(moved or Path.home() / ".claude", "settings.json")
    for source, path in (
        ("local", _repository() / ".claude/settings.local.json"),
        ("local", Path.cwd() / ".claude/settings.local.json"),
        ("project", Path.cwd() / ".claude/settings.json"),
        ("user", user),
    ):
        if source in sources and (url := _base_url(read_config(path, json.loads))):
            if path != user and not _trusts_folder(launch, state):
                raise LaunchError(
                    f"{path} sets {VARIABLE}, but Claude Code has not been told to trust this "
                    "folder. Start it once by itself, or pass --upstream."
                )
            yield url
    yield _base_url(state)
    yield launch.env.get(VARIABLE)


def _repository() -> Path:
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)


def _trusts_folder(launch: Launch, state: dict[str, Any]) -> bool:
    """Until then, a cloned repository must not decide where the user's key goes."""
    projects = state.get("projects", {})
    return bool({"-p", "--print"} & set(launch.options)) or any(
        projects.get(str(folder), {}).get("hasTrustDialogAccepted")
        for folder in (Path.cwd(), _repository())
    )
