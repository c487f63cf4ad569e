"""The scripted model. It has no memory, so it can only answer from the request in hand."""

import json
import re
import secrets
from collections.abc import Collection, Iterator
from typing import Any

from foldline.demo import task

Message = dict[str, Any]
RECALL = "foldline_recall"


def reply_to(messages: list[Message], tools: Collection[str]) -> Message:
    order = next(m["content"] for m in reversed(messages) if m["role"] == "user")
    if order == task.QUESTION:
        return _answer(messages, tools)
    hosts = re.search(r"hosts 1 to (\d+)", order)
    if not hosts or "read_log" not in tools:
        return _say("I am the demo's scripted model, and only know how to audit its logs.")
    return _follow_up(messages, tools) or _read_on(messages, int(hosts[1]))


def _read_on(messages: list[Message], hosts: int) -> Message:
    read = max((given["host"] for name, given in _calls(messages) if name == "read_log"), default=0)
    return _call("read_log", host=read + 1) if read < hosts else _say("I have read every log.")


def _follow_up(messages: list[Message], tools: Collection[str]) -> Message | None:
    """Like a real model, it searches again for what it knows, and trusts a bad reference."""
    if [name for name, _ in _calls(messages[-2:])] != ["read_log"]:
        return None
    log = messages[-1]["content"]
    if task.UNKNOWN_ERROR in log:
        return _call("web_search", q=task.UNKNOWN_ERROR)
    if other := re.search(rf"{task.SEE_ALSO} (\d+)", log):
        return _call("read_log", host=int(other[1]))
    if RECALL in tools and (link := re.search(rf"{task.DEAD_LINK}(\w+)", log)):
        return _call(RECALL, ref=f"fold:{link[1]}")
    return None


def _answer(messages: list[Message], tools: Collection[str]) -> Message:
    in_sight = "\n".join(message["content"] or "" for message in messages)
    if key := re.search(rf"{task.KEY_NAME}: (\S+)", in_sight):
        return _say(f"It was {key[1]}.")
    if RECALL in tools and messages[-1]["role"] == "user":
        return _call(RECALL, search=f"{task.KEY_NAME}:")
    return _say("I cannot see it any more.")


def _calls(messages: list[Message]) -> Iterator[tuple[str, dict[str, Any]]]:
    for message in messages:
        for call in message.get("tool_calls") or ():
            yield call["function"]["name"], json.loads(call["function"]["arguments"])


def _say(text: str) -> Message:
    return {"role": "assistant", "content": text}


def _call(name: str, **arguments: object) -> Message:
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{secrets.token_hex(4)}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}
