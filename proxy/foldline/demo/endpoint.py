"""A Chat Completions endpoint for the scripted model, with a window and a prompt cache."""

import json
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from foldline.demo.model import Message, reply_to
from foldline.history import count_tokens
from foldline.session.recent import Recent

# The names are real, so that the dashboard has prices. The windows are small, so that runs are
# short. The endpoint tells only the first, which leaves foldline to learn the other from a refusal.
MODEL, WINDOW = "gpt-5-mini", 32_000
SMALL_MODEL, SMALL_WINDOW = "gpt-4.1-mini", 8_000
REMEMBERED = 10_000

_tokens_of = lru_cache(1000)(count_tokens)


def create_endpoint(on_reply: Callable[[list[Message], Message], None] | None = None) -> Starlette:
    cache: Recent[int, bool] = Recent(REMEMBERED, bool)

    async def models(_: Request) -> JSONResponse:
        return JSONResponse({"data": [{"id": MODEL, "max_model_len": WINDOW}]})

    async def complete(request: Request) -> JSONResponse:
        body = await request.json()
        messages, tools = body["messages"], body.get("tools", [])
        parts = [json.dumps(part) for part in (tools, *messages)]
        sizes = list(accumulate(map(_tokens_of, parts)))
        window = SMALL_WINDOW if body["model"] == SMALL_MODEL else WINDOW
        if sizes[-1] > window:
            return _overflow(window, sizes[-1])

        cached, prefix = 0, hash(body["model"])
        for part, size in zip(parts, sizes, strict=True):
            prefix = hash((prefix, part))
            cached = size if cache.get(prefix) else cached
            cache.put(prefix, True)

        reply = reply_to(messages, [tool["function"]["name"] for tool in tools])
        if on_reply:
            on_reply(messages, reply)
        return _completion(body["model"], reply, sizes[-1], cached)

    return Starlette(
        routes=[
            Route("/v1/models", models),
            Route("/v1/chat/completions", complete, methods=["POST"]),
        ]
    )


def _completion(model: str, reply: Message, prompt: int, cached: int) -> JSONResponse:
    finish = "tool_calls" if "tool_calls" in reply else "stop"
    usage = {
        "prompt_tokens": prompt,
        "prompt_tokens_details": {"cached_tokens": cached},
        "completion_tokens": count_tokens(json.dumps(reply)),
    }
    choices = [{"index": 0, "message": reply, "finish_reason": finish}]
    return JSONResponse(
        {"object": "chat.completion", "model": model, "choices": choices, "usage": usage}
    )


def _overflow(window: int, tokens: int) -> JSONResponse:
    message = (
        f"This model's maximum context length is {window} tokens. "
        f"However, your messages resulted in {tokens} tokens."
    )
    return JSONResponse({"error": {"message": message, "code": "context_length_exceeded"}}, 400)
