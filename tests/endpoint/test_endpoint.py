"""The endpoint is believed by every other test, so the providers' own SDKs check it here."""

from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx
import openai
import pytest

from tests.agent import Agent, Refused, every_dialect, every_wire
from tests.endpoint import Endpoint, Gate, call, refuse, reply, say
from tests.endpoint.messages import BINDING_BETA

FULL = reply("Let me look.", thinking="Two files.", calls=[call("cat", path=p) for p in "ab"])
HELLO = [{"role": "user", "content": "Hello"}]
TOOLS = {"cat": lambda path: f"text of {path}"}


@pytest.fixture
def endpoint():
    with Endpoint(window=1000) as endpoint:
        yield endpoint


def test_the_openai_sdk_reads_a_chat_reply_whole_and_streamed(endpoint):
    endpoint.otherwise = FULL
    client = openai.OpenAI(base_url=endpoint.url, api_key="k", _strict_response_validation=True)
    with client.chat.completions.stream(model="m", messages=HELLO) as stream:
        streamed = stream.get_final_completion()
    for completion in streamed, client.chat.completions.create(model="m", messages=HELLO):
        message = completion.choices[0].message
        assert message.content == "Let me look."
        assert message.tool_calls[1].function.arguments == '{"path": "b"}'


def test_the_openai_sdk_reads_a_response_whole_and_streamed(endpoint):
    endpoint.otherwise = FULL
    client = openai.OpenAI(base_url=endpoint.url, api_key="k", _strict_response_validation=True)
    with client.responses.stream(model="m", input="Hello") as stream:
        streamed = stream.get_final_response()
    for response in streamed, client.responses.create(model="m", input="Hello"):
        assert response.output_text == "Let me look."
        assert response.output[3].arguments == '{"path": "b"}'


def test_the_anthropic_sdk_reads_a_message_whole_and_streamed(endpoint):
    endpoint.otherwise = FULL
    client = anthropic.Anthropic(base_url=endpoint.origin, api_key="k")
    with client.messages.stream(model="m", messages=HELLO, max_tokens=9) as stream:
        streamed = stream.get_final_message()
    whole = client.messages.create(model="m", messages=HELLO, max_tokens=9)
    assert streamed.content[0].signature == whole.content[0].signature
    assert streamed.content[3].input == whole.content[3].input == {"path": "b"}
    counted = client.messages.count_tokens(model="m", messages=HELLO)
    assert counted.input_tokens == whole.usage.input_tokens


def test_a_response_can_go_on_from_a_stored_one(endpoint):
    client = openai.OpenAI(base_url=endpoint.url, api_key="k")
    first = client.responses.create(model="m", input="Hello")
    client.responses.create(model="m", input="Again", previous_response_id=first.id)
    assert endpoint.requests[-1].text == "Hello\nok\nAgain"


@every_wire
def test_a_run_looks_the_same_in_every_dialect(endpoint, dialect, stream):
    endpoint.script(FULL, lambda request: say(request.results[-1].text, chunk=1))
    agent = Agent(endpoint.url, dialect, stream=stream, tools=TOOLS, system="Be brief.")
    answer = agent.run("Go.")
    first, second = endpoint.requests
    assert (answer.text, agent.answers[0].thinking) == ("text of b", "Two files.")
    assert (second.tools, second.orders) == (["cat"], ["Be brief.", "Go."])
    assert [each.arguments for each in second.calls] == [{"path": "a"}, {"path": "b"}]
    assert second.extends(first) and not first.extends(second)
    assert (answer.prompt_tokens, answer.cached_tokens) == (second.tokens, first.tokens)


@every_dialect
@pytest.mark.parametrize("lost", [1, 2], ids=["call", "result"])
def test_a_call_and_its_result_need_each_other(endpoint, dialect, lost):
    endpoint.script(call("cat", path="a"))
    agent = Agent(endpoint.url, dialect, tools=TOOLS)
    agent.step("Go.")
    del agent.history[lost]
    assert agent.user("Next.").post().status_code == 400
    assert len(endpoint.invalid) == 1


@pytest.mark.parametrize("lost", [1, 2], ids=["reasoning", "message"])
def test_reasoning_and_the_item_after_it_need_each_other(endpoint, lost):
    endpoint.script(say("Yes.", thinking="Hm."))
    agent = Agent(endpoint.url, "responses")
    agent.ask("Go.")
    del agent.history[lost]
    with pytest.raises(Refused, match="provided without"):
        agent.ask("Next.")


def test_an_edit_voids_later_thinking_unless_it_may_be_dropped(endpoint):
    endpoint.otherwise = say("Yes.", thinking="Hm.")
    agent = Agent(endpoint.url, "messages", headers={"anthropic-beta": BINDING_BETA})
    agent.ask("Go.")
    agent.history[0]["content"] = "Stop."
    with pytest.raises(Refused, match="bound to a different conversation"):
        agent.ask("Next.")
    binding = {"prefix_mismatch_behavior": "drop_block"}
    agent.fields["thinking"] = {"type": "adaptive", "block_binding": binding}
    agent.ask()
    agent.ask("More.")
    assert endpoint.requests[-1].dropped == ["messages.1.content.0"]


def test_a_fifth_cache_mark_is_refused(endpoint):
    marked = {"type": "text", "text": "Rule.", "cache_control": {"type": "ephemeral"}}
    agent = Agent(endpoint.url, "messages")
    agent.fields["system"] = [marked] * 4
    with pytest.raises(Refused, match="Found 5"):
        agent.ask("Go.")


@every_wire
def test_an_overflow_takes_no_step_of_the_script(endpoint, dialect, stream):
    endpoint.script(refuse(429, {"error": "wait"}))
    with pytest.raises(Refused, match=r"context_length_exceeded|prompt is too long"):
        Agent(endpoint.url, dialect, stream=stream).ask("word " * 1000)
    with pytest.raises(Refused, match="429"):
        Agent(endpoint.url, dialect, stream=stream).ask("Go.")


@every_wire
def test_a_gate_holds_a_reply_until_it_is_opened(endpoint, dialect, stream):
    gate = Gate(after="Hello")
    endpoint.script(say("Hello world", gate=gate))
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(Agent(endpoint.url, dialect, stream=stream).ask, "Go.")
        gate.wait()
        assert not answer.done()
        gate.open()
        assert answer.result().text == "Hello world"


def test_a_client_that_hangs_up_is_noticed(endpoint):
    endpoint.script(say("Hello world", gate=Gate(after=2)))
    with Agent(endpoint.url, stream=True).user("Go.").open():
        pass
    assert endpoint.requests[0].hung_up.wait(5)


@pytest.mark.parametrize("stream", [False, True])
def test_a_reply_can_be_reset(endpoint, stream):
    endpoint.script(say("Hello world", reset_after=2))
    with pytest.raises(httpx.ReadError):
        Agent(endpoint.url, stream=stream).ask("Go.")
