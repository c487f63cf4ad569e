"""Codex CLI, which reads config.toml and ignores OPENAI_BASE_URL."""

import json
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .launch import Launch, LaunchError, read_config

CHATGPT = "https://chatgpt.com/backend-api/codex"
SYSTEM_CONFIG = Path("/etc/codex/config.toml")
LOCAL_PORTS = {"ollama": "11434", "lmstudio": "1234"}


def redirect(launch: Launch) -> None:
    config = _config(launch)
    provider = config.get("model_provider", "openai")
    if "--oss" in launch.options:
        provider = [config.get("oss_provider"), *launch.values_of("--local-provider")][-1]
    if provider in (None, *LOCAL_PORTS):
        launch.env["CODEX_OSS_BASE_URL"] = launch.openai_proxy(_local_endpoint(launch, provider))
        return
    key = "openai_base_url" if provider == "openai" else f"model_providers.{provider}.base_url"
    found = launch.upstream or config.get(key)
    if not found and provider != "openai" and not config.get(f"model_providers.{provider}.name"):
        raise LaunchError(f"Codex's configuration gives no base_url for the provider {provider}")
    proxy = launch.openai_proxy(found or _endpoint_of_login(launch))
    launch.add_option("--config", "-c", value=f"{key}={json.dumps(proxy)}")


def _config(launch: Launch) -> dict[str, Any]:
    """The settings in force, by dotted key. A project's own file may not choose an endpoint."""
    home = Path(launch.env.get("CODEX_HOME") or Path.home() / ".codex")
    files = [SYSTEM_CONFIG]
    if "--ignore-user-config" not in launch.options:
        files.append(home / "config.toml")
    files += [home / f"{name}.config.toml" for name in launch.values_of("--profile", "-p")]
    layers = [read_config(path, tomllib.loads) for path in files]
    layers += map(_override, launch.values_of("--config", "-c"))
    return {key: value for layer in layers for key, value in _dotted(layer)}


def _override(assignment: str) -> dict[str, Any]:
    key, _, value = (part.strip() for part in assignment.partition("="))
    try:
        return {key: tomllib.loads(f"value = {value}")["value"]}
    except tomllib.TOMLDecodeError:
        return {key: value}  # as in Codex, what is not TOML is a string


def _dotted(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _endpoint_of_login(launch: Launch) -> str | None:
    """A ChatGPT login has an endpoint of its own. Codex is asked, as it may be in a keyring."""
    if launch.env.get("CODEX_API_KEY") and {"exec", "e"} & set(launch.options):
        return None
    status = launch.ask_agent("login", "status")
    return CHATGPT if "ChatGPT" in status.stdout + status.stderr else None


def _local_endpoint(launch: Launch, provider: str | None) -> str:
    if url := launch.upstream or launch.env.get("CODEX_OSS_BASE_URL"):
        return url
    if provider is None:
        raise LaunchError("say which server `codex --oss` is to use, with --local-provider")
    return f"http://localhost:{launch.env.get('CODEX_OSS_PORT') or LOCAL_PORTS[provider]}/v1"
