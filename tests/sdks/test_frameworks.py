"""Agent frameworks, each running its own loop. They are slow to import, so tests import them."""

import pytest

from tests.long_task import PROMPT

pytestmark = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


@pytest.mark.parametrize("api", ["responses", "chat"])
async def test_the_openai_agents_sdk_finishes_a_long_task(task, read_file, api, streamed):
    import agents
    import openai

    async with openai.AsyncOpenAI() as client:
        provider = agents.OpenAIProvider(openai_client=client, use_responses=api == "responses")
        config = agents.RunConfig(model_provider=provider, tracing_disabled=True)
        agent = agents.Agent("clerk", model="test-model", tools=[agents.function_tool(read_file)])
        options = {"max_turns": 50, "run_config": config}
        if streamed:
            result = agents.Runner.run_streamed(agent, PROMPT, **options)
            events = [event async for event in result.stream_events()]
        else:
            result, events = await agents.Runner.run(agent, PROMPT, **options), []
    raw = [event.data for event in events if event.type == "raw_response_event"]
    task.check(repr([raw, result.to_input_list()]))


@pytest.mark.parametrize(
    "model", ["openai:gpt-6.1-sol", "openai-chat:test-model", "anthropic:claude-opus-5-5"]
)
async def test_pydantic_ai_finishes_a_long_task(task, read_file, model, streamed):
    from pydantic_ai import Agent

    async def watch(_, events):
        seen.extend([event async for event in events])

    seen = []
    async with Agent(model, tools=[read_file], model_settings={"max_tokens": 256}) as agent:
        result = await agent.run(PROMPT, event_stream_handler=watch if streamed else None)
    task.check(repr(seen) + result.all_messages_json().decode())


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("openai:test-model", {}),
        ("openai:test-model", {"use_responses_api": True}),
        ("anthropic:test-model", {"thinking": {"type": "adaptive"}}),
    ],
    ids=["chat", "responses", "messages"],
)
def test_langchain_finishes_a_long_task(task, read_file, model, options, streamed):
    from langchain.agents import create_agent
    from langchain.chat_models import init_chat_model

    chat_model = init_chat_model(model, streaming=streamed, max_tokens=256, **options)
    state = create_agent(chat_model, [read_file]).invoke({"messages": [("user", PROMPT)]})
    task.check(repr(state))
