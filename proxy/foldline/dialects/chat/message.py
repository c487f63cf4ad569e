"""Chat messages and usage, read into the neutral history."""

from foldline.dialects.content import read_content
from foldline.dialects.element import Element
from foldline.dialects.reply import Round
from foldline.dialects.wire import Json, dump, load
from foldline.history import Call, Item, Role, Usage

ROLES = {
    "system": Role.SYSTEM,
    "developer": Role.SYSTEM,
    "user": Role.USER,
    "assistant": Role.ASSISTANT,
    "tool": Role.RESULT,
    "function": Role.RESULT,
}


def read_message(wire: bytes) -> tuple[Item]:
    message = load(wire)
    content = read_content(message.get("content"))
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    item = Element(
        ROLES[message["role"]],
        content.text,
        calls=tuple(calls_of(message)),
        reasoning=reasoning if isinstance(reasoning, str) else "",
        call_id=str(message.get("tool_call_id") or ""),
        attachment=content.attachment,
        hidden_tokens=content.media_tokens,
        wire=wire,
    )
    return (item,)


def calls_of(message: Json) -> list[Call]:
    if legacy := message.get("function_call"):
        return [_call({"function": legacy})]
    return [_call(call) for call in message.get("tool_calls") or ()]


def _call(call: Json) -> Call:
    called = call.get("function") or call.get("custom") or {}
    arguments = called.get("arguments") or called.get("input") or ""
    if not isinstance(arguments, str):
        arguments = dump(arguments).decode()
    return Call(str(call.get("id") or ""), str(called.get("name") or ""), arguments)


def round_of(message: Json, finish_reason: str | None, usage: Json | None) -> Round:
    # Endpoints refuse some of their own empty fields when these come back in a history.
    kept = {key: value for key, value in message.items() if value or key == "reasoning_content"}
    kept.pop("annotations", None)
    calls = calls_of(message)
    round_ = Round(
        elements=[dump({"role": "assistant", "content": None if calls else "", **kept})],
        text=read_content(message.get("content")).text,
        calls=calls,
        usage=_usage(usage) if usage else None,
    )
    said_nothing = round_.usage and not (round_.usage.output or round_.text or round_.calls)
    round_.out_of_room = bool(said_nothing) and finish_reason in (
        "length",
        "model_context_window_exceeded",
    )
    return round_


def _usage(usage: Json) -> Usage:
    details = usage.get("prompt_tokens_details") or {}
    return Usage(
        prompt=int(usage.get("prompt_tokens") or 0),
        cached=int(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0),
        cache_written=int(details.get("cache_write_tokens") or 0),
        output=int(usage.get("completion_tokens") or 0),
    )
