"""The `openai` and `anthropic` SDKs, each in the tool loop that its documentation teaches."""

import inspect
import json

import pytest

from tests.long_task import PROMPT

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}

pytestmark = [
    pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"]),
    pytest.mark.parametrize("flavour", ["", "Async"], ids=["sync", "async"]),
]


async def settled(value):
    return await value if inspect.isawaitable(value) else value


async def ask(resource, streamed, final, **request):
    """One reply, from a client of either flavour. `final` names the stream's last word."""
    if not streamed:
        return await settled(resource.create(**request))
    manager = resource.stream(**request)
    if hasattr(manager, "__enter__"):
        with manager as stream:
            return getattr(stream, final)()
    async with manager as stream:
        return await getattr(stream, final)()


async def test_the_openai_sdk_finishes_a_long_task_in_chat(task, flavour, streamed):
    import openai

    client = getattr(openai, f"{flavour}OpenAI")(max_retries=0)
    tools = [{"type": "function", "function": {"name": "read_file", "parameters": SCHEMA}}]
    messages = [{"role": "user", "content": PROMPT}]
    while messages[-1]["role"] != "assistant":
        request = {"model": "test-model", "messages": messages, "tools": tools}
        completion = await ask(client.chat.completions, streamed, "get_final_completion", **request)
        message = completion.choices[0].message
        messages.append(message.to_dict())
        for call in message.tool_calls or []:
            text = task.files[json.loads(call.function.arguments)["path"]]
            messages.append({"role": "tool", "tool_call_id": call.id, "content": text})
    await settled(client.close())
    task.check(messages)


async def test_the_openai_sdk_finishes_a_long_task_in_responses(task, flavour, streamed):
    import openai

    client = getattr(openai, f"{flavour}OpenAI")(max_retries=0)
    tools = [{"type": "function", "name": "read_file", "parameters": SCHEMA}]
    items = [{"role": "user", "content": PROMPT}]
    while items[-1].get("role") != "assistant":
        request = {"model": "test-model", "input": items, "tools": tools}
        response = await ask(client.responses, streamed, "get_final_response", **request)
        items += [item.to_dict() for item in response.output]
        for call in (item for item in response.output if item.type == "function_call"):
            text = task.files[json.loads(call.arguments)["path"]]
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": text})
    await settled(client.close())
    task.check(items)


async def test_the_anthropic_sdk_finishes_a_long_task(task, flavour, streamed):
    import anthropic

    client = getattr(anthropic, f"{flavour}Anthropic")(max_retries=0)
    messages = [{"role": "user", "content": PROMPT}]
    request = {"model": "test-model", "messages": messages, "max_tokens": 256}
    request |= {"tools": [{"name": "read_file", "input_schema": SCHEMA}]}
    request |= {"thinking": {"type": "adaptive"}, "cache_control": {"type": "ephemeral"}}
    while messages[-1]["role"] != "assistant":
        message = await ask(client.messages, streamed, "get_final_message", **request)
        messages.append({"role": "assistant", "content": message.to_dict()["content"]})
        results = [
            {"type": "tool_result", "tool_use_id": b.id, "content": task.files[b.input["path"]]}
            for b in message.content
            if b.type == "tool_use"
        ]
        if results:
            messages.append({"role": "user", "content": results})
    await settled(client.close())
    task.check(messages)
