"""A plain agent: it sends its whole history every turn, and has no plan for a full window."""

import json
from collections.abc import Iterator

import httpx

from foldline.demo import task
from foldline.demo.endpoint import MODEL
from foldline.demo.model import Message

TOOLS = [
    {
        "type": "function",
        "function": {"name": name, "parameters": {"type": "object", "properties": {argument: {}}}},
    }
    for name, argument in task.TOOLS.items()
]


def work(
    url: str, audit: task.Audit, model: str = MODEL, key: str = "demo"
) -> Iterator[httpx.Response]:
    """Give each turn's response. The last has the answer to the question, or is a refusal."""
    history: list[Message] = [{"role": "system", "content": task.INSTRUCTIONS}]
    body = {"model": model, "messages": history, "tools": TOOLS}
    headers = {"authorization": f"Bearer {key}"}
    with httpx.Client(base_url=url, headers=headers, timeout=30, trust_env=False) as client:
        for order in (audit.order, task.QUESTION):
            history.append({"role": "user", "content": order})
            while history[-1]["role"] != "assistant":
                response = client.post("/chat/completions", json=body)
                yield response
                if response.is_error:
                    return
                reply = response.json()["choices"][0]["message"]
                history += [reply, *(_run(call, audit) for call in reply.get("tool_calls", ()))]


def _run(call: Message, audit: task.Audit) -> Message:
    tool = getattr(audit, call["function"]["name"])
    result = tool(**json.loads(call["function"]["arguments"]))
    return {"role": "tool", "tool_call_id": call["id"], "content": result}
