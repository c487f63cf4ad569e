"""Hidden rounds in all three dialects, through a real foldline and the SDKs' own accumulators."""

import json

import anthropic
import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.agent import FORMS, Agent, Refused, events_of, every_dialect, every_wire
from tests.dialects.support import TOOLS, WINDOW, breaks, read, recall, streamed_reply, work
from tests.endpoint import Gate, call, refuse, reply, say
from tests.long_task import PASSPHRASE, RECALL

ODD_TEXT = "a\u2028b\u2029c\u0085 \ud83d \U0001f600 data: x"


def accumulated(dialect, proxy):
    """The text, the calls, the prompt size and the whole reply, as the SDK's helper has them."""
    ask = {"model": "m", "tools": [FORMS[dialect].tool("read")]}
    hello = [{"role": "user", "content": "Hello"}]
    if dialect == "messages":
        client = anthropic.Anthropic(base_url=proxy.origin, api_key="k", max_retries=0)
        with client, client.messages.stream(messages=hello, max_tokens=99, **ask) as stream:
            got = stream.get_final_message()
        text = "".join(block.text for block in got.content if block.type == "text")
        calls = [(block.name, block.input) for block in got.content if block.type == "tool_use"]
        return text, calls, got.usage.input_tokens, got
    with openai.OpenAI(base_url=proxy.url, api_key="k", max_retries=0) as client:
        if dialect == "responses":
            with client.responses.stream(input=hello, **ask) as stream:
                got = stream.get_final_response()
            calls = [item for item in got.output if item.type == "function_call"]
            text, tokens = got.output_text, got.usage.input_tokens
        else:
            ask["tools"][0]["function"]["strict"] = True
            options = {"include_usage": True}
            with client.chat.completions.stream(messages=hello, stream_options=options, **ask) as s:
                got = s.get_final_completion()
            message = got.choices[0].message
            assert message.role == "assistant"
            calls = [each.function for each in message.tool_calls or ()]
            text, tokens = message.content or "", got.usage.prompt_tokens
    return text, [(each.name, json.loads(each.arguments)) for each in calls], tokens, got


@every_dialect
@pytest.mark.parametrize("said_first", ["", "Looking. "])
def test_the_sdk_accumulates_three_rounds_as_one_reply(dialect, said_first, endpoint, start):
    endpoint.script(
        reply(said_first, calls=[recall()], prompt_tokens=100),
        reply(thinking="Again.", calls=[recall("a"), recall("b")], prompt_tokens=200, chunk=1),
        reply("Found.", thinking="So.", calls=[read(1), recall(), read(2)], prompt_tokens=300),
    )
    text, calls, prompt_tokens, whole = accumulated(dialect, start())
    assert text == f"{said_first}Found."
    assert calls == [("read", {"number": 1}), ("read", {"number": 2})]
    assert prompt_tokens == 300
    assert RECALL not in repr(whole)
    assert endpoint.invalid == []


@every_dialect
def test_the_sdk_raises_when_a_later_round_is_refused(dialect, endpoint, start):
    limit = {"type": "error", "error": {"type": "rate_limit_error", "message": "Slow down."}}
    endpoint.script(reply("Looking.", calls=[recall()]), refuse(429, limit))
    with pytest.raises((openai.APIError, anthropic.APIError), match="Slow down"):
        accumulated(dialect, start())


@every_dialect
def test_the_sdk_accumulates_the_notice_that_ends_endless_recall(dialect, endpoint, start):
    endpoint.otherwise = reply(thinking="Hm.", calls=[recall()])
    text, calls, _, whole = accumulated(dialect, start())
    assert text and not calls and RECALL not in repr(whole)
    assert endpoint.invalid == []


@every_wire
def test_a_refusal_after_a_round_that_showed_nothing_keeps_its_status(
    dialect, stream, endpoint, start
):
    endpoint.script(reply(calls=[recall()]), refuse(429, {"error": "x"}, {"retry-after": "7"}))
    response = Agent(start().url, dialect, stream=stream, tools=TOOLS).user("Go.").post()
    assert (response.status_code, response.headers["retry-after"]) == (429, "7")


@every_wire
def test_hidden_and_mixed_rounds_come_back_as_the_model_lived_them(
    dialect, stream, endpoint, start
):
    agent = Agent(start().url, dialect, stream=stream, tools=TOOLS, system="Be brief.")
    endpoint.script(
        reply("One. ", thinking="a", calls=[recall()]),
        reply("Two.", thinking="b", calls=[recall("x"), read(1), recall("y"), read(2)]),
        reply("Three. ", thinking="c", calls=[recall()]),
        reply("Four.", thinking="d"),
    )
    assert agent.run("Go.").text == "Three. Four."
    agent.ask("Thanks.")
    assert [each.name for each in agent.calls] == ["read", "read"]
    last = endpoint.requests[-1]
    assert [each.name for each in last.results] == [RECALL, RECALL, "read", RECALL, "read", RECALL]
    assert [part.text for part in last.of("thinking")] == list("abcd")
    assert (endpoint.invalid, breaks(endpoint.requests)) == ([], 0)
    assert all(RECALL not in answer.response.text for answer in agent.answers)


@every_wire
def test_a_folded_result_is_recalled_and_no_request_is_refused(dialect, stream, endpoint, start):
    agent = Agent(start(window=WINDOW).url, dialect, stream=stream, tools=TOOLS, system="Hi.")
    work(agent, endpoint, 24)
    assert PASSPHRASE not in endpoint.requests[-1].text
    endpoint.script(reply(thinking="Back.", calls=[recall()]), lambda r: say(r.results[-1].text))
    assert PASSPHRASE in agent.ask().text
    agent.ask("Thanks.")
    assert endpoint.accepted == endpoint.requests


@every_wire
def test_a_plain_text_request_stays_hidden_from_an_agent_without_tools(
    dialect, stream, endpoint, start
):
    agent = Agent(start(window=WINDOW).url, dialect, stream=stream)
    agent.ask("Read the ledgers.")
    for number in range(16):
        agent.ask(TOOLS["read"](number))
    endpoint.script(
        reply(f'{RECALL} {{"search": "passphrase"}}', thinking="Back."),
        lambda request: say(request.orders[-1]),
    )
    assert PASSPHRASE in agent.ask("What was it?").text
    assert agent.answers[-1].text == endpoint.requests[-1].reply.text
    agent.ask("Thanks.")
    assert endpoint.invalid == [] and endpoint.requests[-1].extends(endpoint.requests[-2])


@every_wire
def test_lone_surrogates_and_line_separators_survive_every_path(dialect, stream, endpoint, start):
    tools = {"read": lambda number: ODD_TEXT + TOOLS["read"](number), "echo": lambda text: text}
    agent = Agent(start(window=WINDOW).url, dialect, stream=stream, tools=tools, system=ODD_TEXT)
    agent.fields["metadata"] = {ODD_TEXT: ODD_TEXT}
    work(agent, endpoint, 14)
    endpoint.script(
        reply(ODD_TEXT, thinking=ODD_TEXT, calls=[recall("data: x")], chunk=1),
        reply(ODD_TEXT, calls=[call("echo", text=ODD_TEXT)], chunk=1),
    )
    assert agent.step().text == ODD_TEXT * 2
    agent.ask()
    last = endpoint.requests[-1]
    assert "\ud83d" in last.results[-2].text and last.results[-1].text == ODD_TEXT
    assert last.json["metadata"] == {ODD_TEXT: ODD_TEXT} and last.orders[0] == ODD_TEXT
    assert endpoint.invalid == [] and last.extends(endpoint.requests[-2])


@every_dialect
def test_text_streams_before_the_reply_has_ended(dialect, endpoint, start):
    gate = Gate(after="Hello")
    endpoint.script(reply("Hello world", calls=[recall()], gate=gate))
    with Agent(start().url, dialect, stream=True, tools=TOOLS).user("Go.").open() as response:
        assert any(b"Hello" in chunk for chunk in response.iter_bytes())
        gate.open()


@every_wire
def test_the_budget_error_has_the_dialects_own_form(dialect, stream, endpoint, start):
    agent = Agent(start(window=WINDOW).url, dialect, stream=stream, tools=TOOLS)
    work(agent, endpoint, 3)
    with pytest.raises(Refused) as refused:
        agent.ask("word " * 2 * WINDOW)
    error = refused.value.body["error"]
    assert "user messages" in error["message"]
    assert refused.value.status == (200 if stream and dialect == "responses" else 400)
    if dialect == "messages":
        assert error["message"].startswith("prompt is too long: ")
    else:
        assert error["code"] == "context_length_exceeded"


def streams_of(dialect, endpoint, *replies):
    endpoint.script(*replies)
    agent = Agent(endpoint.url, dialect, stream=True).user("Go.")
    return [agent.post().content for _ in replies]


def relayed(dialect, streams, cut):
    response = streamed_reply(dialect, stream_options={"include_usage": True})
    sent, rounds = b"", []
    for stream in streams:
        sent += response.hide(text=False) if rounds else b""
        response.begin()
        sent += b"".join(map(response.feed, cut(stream)))
        rounds.append(response.end())
    hidden = {at for at, each in enumerate(rounds[-1].calls) if each.name == RECALL}
    return sent + response.finish(hidden), rounds


@every_dialect
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_streams_cut_at_any_byte_give_the_same_reply(dialect, newline, endpoint):
    first = reply("\u2028\ud83d", calls=[recall("x")])
    streams = streams_of(dialect, endpoint, first, reply(calls=[recall("y"), read(1)]))
    expected = relayed(dialect, streams, lambda stream: [stream])
    streams = [stream.replace(b"\n", newline) for stream in streams]
    assert relayed(dialect, streams, lambda s: [bytes([byte]) for byte in s]) == expected
    for at in range(0, max(map(len, streams)), 37):
        assert relayed(dialect, streams, lambda s, at=at: [s[:at], s[at:]]) == expected


@every_dialect
def test_a_reply_with_nothing_to_hide_is_relayed_as_its_bytes(dialect, endpoint):
    [stream] = streams_of(dialect, endpoint, reply("A b.", thinking="C.", calls=[read(1), read(2)]))
    stream = stream.replace(b'":', b'" : ')
    assert relayed(dialect, [stream], lambda stream: [stream])[0] == stream


@every_dialect
def test_a_stream_that_ends_at_any_event_shows_no_hidden_call(dialect, endpoint):
    [stream] = streams_of(dialect, endpoint, reply("A.", calls=[recall()]))
    frames = stream.split(b"\n\n")
    for count in range(len(frames) - 4):
        sent, [round_] = relayed(dialect, [b"\n\n".join(frames[:count])], lambda s: [s])
        assert RECALL.encode() not in sent and not round_.finished


@every_dialect
def test_keep_alive_events_leave_the_stream_valid(dialect, endpoint):
    streams = streams_of(dialect, endpoint, reply(calls=[recall()]), say("Done."))
    response, sent = streamed_reply(dialect), b""
    for stream in streams:
        response.begin()
        for frame in stream.split(b"\n\n")[:-1]:
            sent += response.feed(frame + b"\n\n") + (idle := response.keep_alive())
            assert b"data: {" in idle
        response.end()
        sent += response.finish(()) if stream is streams[-1] else response.hide(text=False)
    form = FORMS[dialect]
    assert form.read(form.assemble(events_of(sent), sent)).text == "Done."


@every_dialect
@pytest.mark.parametrize("strict", [False, True])
def test_an_unreadable_event_passes_unless_it_might_hold_a_guarded_call(dialect, strict, endpoint):
    [stream] = streams_of(dialect, endpoint, say("One two"))
    before, after = stream.split(b"One", 1)
    stream = before + b"One" + after.replace(b"\n\n", b"\n\ndata: {broken\n\n", 1)
    response = streamed_reply(dialect, strict=strict, stream_options={"include_usage": True})
    sent = response.feed(stream)
    assert bool(response.end().error) == strict
    sent += response.finish(())
    if strict:
        assert b"could not check" in sent and b"two" not in sent and b"broken" not in sent
    else:
        assert sent == stream


def spoiled(value, draw):
    """A copy with one field removed, or replaced by a value of any type."""
    holder = value = json.loads(json.dumps(value))
    while True:
        key = draw(
            st.sampled_from(list(holder if isinstance(holder, dict) else range(len(holder))))
        )
        if not (isinstance(holder[key], dict | list) and holder[key] and draw(st.integers(0, 3))):
            break
        holder = holder[key]
    holder[key] = draw(st.sampled_from([None, 1, "", "\ud83d", [], [1], [{}], {"a": 1}, ...]))
    if holder[key] is ...:
        del holder[key]
    return value


@every_dialect
def test_no_misshapen_event_keeps_a_stream_from_its_end(dialect, endpoint):
    [stream] = streams_of(dialect, endpoint, reply("A", thinking="B", calls=[recall(), read(1)]))

    @settings(derandomize=True, deadline=None, max_examples=200, database=None)
    @given(st.data())
    def check(data):
        events = spoiled(events_of(stream), data.draw)
        frames = b"".join(b"data: %b\n\n" % json.dumps(event).encode() for event in events)
        assert relayed(dialect, [frames], lambda frames: [frames])[0].endswith(b"\n\n")

    check()
