"""Asking an endpoint for a model's window. Each kind of server tells it in a place of its own."""

import asyncio
from collections.abc import Awaitable, Callable
from urllib.parse import quote, urlsplit

Found = tuple[int, str]  # the window in tokens, and where it was read

# Outside this range a number is a placeholder: 0 for "not loaded", 2**31 or more for "no limit".
MIN_WINDOW, MAX_WINDOW = 128, 1_000_000_000

# Where a model's entry under /models may give its window.
_MODEL_FIELDS = (
    "max_model_len",  # vLLM, SGLang
    "meta.n_ctx",  # llama.cpp; its n_ctx_train is not what the server was started with
    "context_length",  # OpenRouter
    "top_provider.context_length",  # OpenRouter, where it can be the smaller one
    "max_input_tokens",  # Anthropic, LiteLLM
    "context_window",  # Groq
    "max_context_length",  # Mistral
)


async def ask_window(
    get: Callable[[str], Awaitable[object | None]], base_url: str, model: str
) -> Found | None:
    """Ask in every place at once. `get` fetches JSON, and gives None for any failure.

    Ollama knows the size only while the model is loaded, so ask again after its first reply.
    """
    base = urlsplit(base_url)
    api = base.path.rstrip("/") or "/v1"
    root = api.removesuffix("/v1")
    name = quote(model, safe="", errors="replace")

    def fetch(path: str, query: str = "") -> Awaitable[object | None]:
        query = "&".join(filter(None, [base.query, query]))
        return get(base._replace(path=path, query=query, fragment="").geturl())

    loaded, props, models, entry, groups = await asyncio.gather(
        fetch(f"{root}/api/ps"),
        fetch(f"{root}/props", f"model={name}"),
        fetch(f"{api}/models"),
        fetch(f"{api}/models/{name}"),  # Anthropic's list comes in pages and has no aliases
        fetch(f"{root}/model_group/info"),  # unlike /model/info, open to keys that only call models
    )
    tagged = _row(loaded, "models", "name", model, f"{model}:latest")
    listed = _row(models, "data", "id", model, model.partition(":")[0])  # as in "a/b:nitro"
    return (
        _read(tagged, "context_length", "ollama")
        or _read(props, "default_generation_settings.n_ctx", "llama.cpp")
        or _read_model(listed)
        or _read_model(entry)
        or _read(_row(groups, "data", "model_group", model), "max_input_tokens", "litellm")
    )


def _row(answer: object, table: str, column: str, *names: str) -> object:
    rows = _at(answer, table)
    if isinstance(rows, list):
        for name in names:
            for row in rows:
                if str(_at(row, column)).lower() == name.lower():
                    return row
    return None


def _read_model(entry: object) -> Found | None:
    sizes = (_read(entry, field, f"/models {field}") for field in _MODEL_FIELDS)
    return min(filter(None, sizes), default=None)


def _read(answer: object, path: str, source: str) -> Found | None:
    size = _at(answer, path)
    if isinstance(size, int | float) and MIN_WINDOW <= size < MAX_WINDOW:
        return int(size), source  # LiteLLM writes 128000.0
    return None


def _at(value: object, path: str) -> object:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value
