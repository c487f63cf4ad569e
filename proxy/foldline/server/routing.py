"""Which endpoint a request goes to. The settings choose the host; a request never does."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from foldline.engine.ports import Declined
from foldline.settings import Settings

OPENAI = "https://api.openai.com/v1"
ANTHROPIC = "https://api.anthropic.com/v1"
KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
ANTHROPIC_KEYS = "sk-ant-"
# OpenAI's project keys and short-lived client keys; and other providers' that look like them.
OPENAI_KEYS, LOOK_ALIKES = ("sk-", "ek_"), (ANTHROPIC_KEYS, "sk-or-")
# Agents whose base URL lacks the /v1 ask for these.
BARE_ROUTES = ("/chat/completions", "/responses", "/models", "/embeddings")
_WITHOUT_CALLS = re.compile(
    r"HEAD .*|GET .*/models(/.*)?|POST .*/(embeddings|moderations|rerank|(audio|images)/\w+)/?"
)


class Base(NamedTuple):
    origin: str
    path: str
    query: str
    is_default: bool

    @classmethod
    def of(cls, url: str | None, default: str) -> Base:
        parts = urlsplit(url or default)
        return cls(f"{parts.scheme}://{parts.netloc}", parts.path, parts.query, url is None)

    @property
    def name(self) -> str:
        """Without the query, which may hold a key."""
        return self.origin + self.path

    def url_for(self, path: str, query: str) -> str:
        if path == "/v1" or path.startswith("/v1/"):
            path = self.path + path[3:]
        elif path.startswith(BARE_ROUTES):
            path = self.path + path
        elif path.split("/")[:2] != self.path.split("/")[:2]:
            path = self.path.removesuffix("/v1") + path
        ours = "" if self.query in query else self.query
        query = "&".join(filter(None, (query, ours)))
        return f"{self.origin}/{path.removeprefix('/')}{'?' if query else ''}{query}"


def may_bring_calls(method: str, path: str) -> bool:
    """Batches, threads, stored replies and other APIs can all hand an agent a tool call."""
    return not _WITHOUT_CALLS.fullmatch(f"{method} {path}")


def keys_in(headers: Mapping[str, str]) -> list[str]:
    return [headers[name].rpartition(" ")[2] for name in KEY_HEADERS if headers.get(name)]


class Router:
    def __init__(self, settings: Settings) -> None:
        self._openai = Base.of(settings.upstream, OPENAI)
        anthropic = Base.of(settings.anthropic_upstream or settings.upstream, ANTHROPIC)
        # Anthropic's base URLs are written without the version.
        self._anthropic = anthropic._replace(path=anthropic.path.removesuffix("/v1") + "/v1")
        self._one_for_all = settings.upstream is not None and settings.anthropic_upstream is None

    def choose(self, path: str, headers: Mapping[str, str]) -> Base:
        keys = keys_in(headers)
        has_anthropic_key = any(key.startswith(ANTHROPIC_KEYS) for key in keys)
        marked = has_anthropic_key or "anthropic-version" in headers or "x-api-key" in headers
        openai_only = "/chat/completions" in path or "/responses" in path
        for_anthropic = not openai_only and (marked or path.startswith("/v1/messages"))
        base = self._anthropic if for_anthropic else self._openai
        if self._one_for_all:
            return base
        if base.is_default and ("api-key" in headers or path.startswith("/openai/")):
            raise Declined(400, "This is a request for Azure: start foldline with --upstream.")
        if base.is_default:
            foreign = not all(_belongs(key, for_anthropic) for key in keys)
        else:
            foreign = has_anthropic_key and not for_anthropic
        if foreign:
            raise Declined(
                400,
                f"This route leads to {base.origin}, and the request's key is not one of theirs, "
                "so foldline did not send it. Name your endpoint with --upstream.",
            )
        return base


def _belongs(key: str, to_anthropic: bool) -> bool:
    if to_anthropic:
        return key.startswith(ANTHROPIC_KEYS)
    return key.startswith(OPENAI_KEYS) and not key.startswith(LOOK_ALIKES)
