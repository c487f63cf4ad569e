"""opencode, which may use several providers in one session. Each gets a proxy of its own.

Its configuration has many layers, comments and substitutions, so opencode is asked for the result.
"""

import json
import re
from collections import defaultdict
from typing import Any

from .launch import Launch, LaunchError

INLINE_CONFIG = "OPENCODE_CONFIG_CONTENT"  # wins over every file of the user's and the project's
# The client libraries that speak a dialect of ours, at a plain base URL.
PACKAGES = {
    "@ai-sdk/anthropic",
    "@ai-sdk/openai",
    "@ai-sdk/openai-compatible",
    "@openrouter/ai-sdk-provider",
}


def redirect(launch: Launch) -> None:
    try:
        inline = json.loads(launch.env.get(INLINE_CONFIG) or "{}")
    except ValueError as error:
        raise LaunchError(f"{INLINE_CONFIG} is not plain JSON: {error}") from error
    for provider, found in _endpoints(launch).items():
        if proxy := _proxy(launch, provider, found):
            entry = inline.setdefault("provider", {}).setdefault(provider, {})
            entry.setdefault("options", {})["baseURL"] = proxy
    launch.env[INLINE_CONFIG] = json.dumps(inline)


def _proxy(launch: Launch, provider: str, found: str) -> str | None:
    if provider == "openai":
        return launch.openai_proxy(found or launch.env.get("OPENAI_BASE_URL"))
    if provider == "anthropic":
        return launch.anthropic_proxy(found or launch.env.get("ANTHROPIC_BASE_URL")) + "/v1"
    return launch.proxy_for(found) + "/v1" if found and "${" not in found else None


def _endpoints(launch: Launch) -> dict[str, str]:
    """The base URL of each provider in use that has only one. Empty means its library's default."""
    configured = {
        provider: entry.get("options", {}).get("baseURL")
        for config in _printed_objects(launch, "debug", "config")
        for provider, entry in config.get("provider", {}).items()
    }
    urls: dict[str, set[str]] = defaultdict(set)
    foreign = set()
    for model in _printed_objects(launch, "models", "--verbose"):
        provider, api = model["providerID"], model["api"]
        urls[provider].add(configured.get(provider) or api.get("url", ""))
        if api["npm"] not in PACKAGES:
            foreign.add(provider)
    return {p: each.pop() for p, each in urls.items() if len(each) == 1 and p not in foreign}


def _printed_objects(launch: Launch, *arguments: str) -> list[Any]:
    printed = launch.ask_agent(*arguments)
    if printed.returncode:
        raise LaunchError(f"`opencode {' '.join(arguments)}` failed: {printed.stderr.strip()}")
    objects = re.findall(r"^\{$.*?^\}$", printed.stdout, re.MULTILINE | re.DOTALL)
    return [json.loads(each) for each in objects]
