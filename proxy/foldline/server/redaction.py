"""What a recording may keep of a message and of the settings: everything but secrets."""

import base64
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx

from foldline.engine.ports import Headers
from foldline.settings import Settings

# Shorter keys are placeholders such as "ollama", which a prompt may well contain as a word.
SHORTEST_KEY = 16
REDACTED = b"[redacted]"
# Any header may be some gateway's credential, so only these are kept.
_HARMLESS = re.compile(
    rb"accept|content-(type|encoding)|user-agent|retry-after|(x-)?request-id"
    rb"|anthropic-(version|beta)|openai-(beta|version|processing-ms)|(x|anthropic)-ratelimit-.*"
)
_CREDENTIAL = re.compile(rb"auth|key|token|secret|cookie")


def kept_of(headers: Headers, body: bytes, keys: Sequence[bytes]) -> dict[str, Any]:
    """A body can hold the key too: a refusal may quote it, and an agent may run `env`."""
    for key in keys:
        body = body.replace(key, REDACTED)
    kept = httpx.Headers([header for header in headers if _HARMLESS.fullmatch(header[0].lower())])
    try:
        return {"headers": dict(kept), "body": body.decode()}
    except UnicodeDecodeError:
        return {"headers": dict(kept), "body_base64": base64.b64encode(body).decode()}


def keys_of(url: str, headers: Headers) -> list[bytes]:
    query = [(name.encode(), text.encode()) for name, text in parse_qsl(urlsplit(url).query)]
    named = [text for name, text in (*headers, *query) if _CREDENTIAL.search(name.lower())]
    return [key for text in named if len(key := text.rpartition(b" ")[2]) >= SHORTEST_KEY]


def without_secrets(settings: Settings) -> dict[str, Any]:
    """What a setting hides from its `repr` is secret, and so is the query of any URL."""
    secret = {name for name, about in Settings.model_fields.items() if not about.repr}
    return {
        name: value.partition("?")[0] if isinstance(value, str) and "://" in value else value
        for name, value in settings.model_dump(mode="json", exclude=secret).items()
    }
