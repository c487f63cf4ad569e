"""Chat as servers other than OpenAI's stream it."""

import json

import pytest

from foldline.history import Item, Role
from tests.agent import FORMS, Agent, events_of
from tests.dialects.support import MARK, NAMED, TOOLS, hear, parse, streamed_reply
from tests.endpoint import refuse, say
from tests.long_task import RECALL

DONE = b"data: [DONE]\n\n"


def chunk(finish=None, usage=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"id": "c", "choices": [choice]} | ({"usage": usage} if usage else {})


def piece(name=None, arguments="", **fields):
    return {"function": {"arguments": arguments} | ({"name": name} if name else {}), **fields}


def calls(*pieces):
    return [chunk(tool_calls=[each]) for each in pieces]


MIXED = {
    "all in one chunk": [
        chunk(
            tool_calls=[piece(RECALL, "{}", id="a", index=0), piece("read", "{}", id="b", index=1)]
        )
    ],
    "no index": calls(piece(RECALL, "{}", id="a"), piece("read", "{", id="b"), piece(None, "}")),
    "no index and one id": calls(piece(RECALL, "{}", id="b"), piece("read", "{}", id="b")),
    "one index": calls(piece(RECALL, "{}", id="a", index=0), piece("read", "{}", id="b", index=0)),
    "interleaved": calls(
        piece(RECALL, "{", id="a", index=0),
        piece("read", "{", id="b", index=1),
        piece(None, "}", index=0),
        piece(None, "}", index=1),
    ),
    "name in pieces": calls(
        piece("foldline", id="a", index=0),
        piece("_recall", "{}", index=0),
        piece("read", "{}", id="b", index=1),
    ),
    "name repeated": calls(
        piece(RECALL, "{", id="a", index=0),
        piece(RECALL, "}", id="a", index=0),
        piece("read", "{", id="b", index=1),
        piece("read", "}", id="b", index=1),
    ),
}


@pytest.mark.parametrize("chunks", MIXED.values(), ids=MIXED)
def test_a_mixed_reply_is_taken_apart_however_it_is_streamed(chunks):
    response = streamed_reply("chat")
    first, *rest = json.loads(json.dumps(chunks))
    first["choices"][0]["delta"]["role"] = "assistant"
    sent, round_ = hear(response, first, *rest, chunk("tool_calls"), DONE)
    assert [(call.name, call.arguments) for call in round_.calls] == [
        (RECALL, "{}"),
        ("read", "{}"),
    ]
    sent += response.finish({0})
    form, events = FORMS["chat"], events_of(sent)
    [call] = form.read(form.assemble(events, sent)).calls
    assert (call.name, call.id, call.arguments) == ("read", "b", {})
    assert events[0]["choices"][0]["delta"]["role"] == "assistant"


def test_signatures_and_reasoning_go_back_with_a_hidden_round():
    signed = {"extra_content": {"google": {"thought_signature": "sig"}}}
    details = [{"index": 0, "type": "reasoning.text", "format": "f", "text": "a"}]
    _, round_ = hear(
        streamed_reply("chat"),
        *[chunk(reasoning_content="a", reasoning_details=details)] * 2,
        chunk("stop", tool_calls=[piece(RECALL, "{}", id="a", **signed)]),
    )
    assert json.loads(round_.elements[0]) == {
        "role": "assistant",
        "content": None,
        "reasoning_content": "aa",
        "reasoning_details": [details[0] | {"text": "aa"}],
        "tool_calls": [piece(RECALL, "{}", id="a", type="function", **signed)],
    }


@pytest.mark.parametrize(
    "choices", [{}, {"choices": None}, {"choices": chunk(content="")["choices"]}]
)
def test_a_hidden_rounds_usage_is_read_and_never_sent(choices):
    response = streamed_reply("chat", stream_options={"include_usage": True})
    usage = {"id": "c", "usage": {"prompt_tokens": 77}} | choices
    said = [chunk(content="Hm."), *calls(piece(RECALL, "{}", id="a")), chunk("tool_calls")]
    sent, round_ = hear(response, *said, usage, DONE)
    assert round_.usage.prompt == 77 and b"77" not in sent + response.hide(text=False)


def test_usage_that_a_server_sends_unasked_is_left_in_its_chunk():
    response = streamed_reply("chat")
    hear(response, chunk(content="Hm."), chunk("stop", usage={"prompt_tokens": 77}), DONE)
    assert events_of(response.finish(()))[0]["usage"] == {"prompt_tokens": 77}


def test_usage_is_asked_for_in_secret_unless_the_endpoint_refuses_that(endpoint, start):
    proxy = start()
    agent = Agent(proxy.url, stream=True, tools=TOOLS, stream_options=None)
    assert agent.ask("Go.").prompt_tokens is None and proxy.report(0).usage[0].prompt
    endpoint.script(refuse(400, {"error": "Unknown field: stream_options"}), say("Fine."))
    assert agent.ask("More.").text == "Fine."
    assert endpoint.requests[-1].json["stream_options"] is None


def test_only_a_rewording_inherits_marks_and_only_the_same_role_media():
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    content = [{"type": "text", "text": "long", "cache_control": MARK}, image]
    messages = [
        {"role": "user", "content": content},
        {"role": "tool", "tool_call_id": "a", "name": "shot", "content": content},
    ]
    order, result = parse("chat", messages=messages).history

    def written(item):
        return json.loads(NAMED["chat"].write(item))

    def recalled(item):
        return written(Item(Role.RESULT, "x", call_id="r", source=item, attachment=item.attachment))

    text, answer = {"type": "text", "text": "x"}, {"role": "tool", "tool_call_id": "r"}
    assert written(result.with_text("x"))["content"] == [text, image | {"cache_control": MARK}]
    assert recalled(result) == answer | {"content": [text, image]}
    assert recalled(order) == answer | {"content": "x"}
