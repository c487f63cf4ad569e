import json

import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.dialects.element import mark_entangled
from foldline.dialects.overflow import read_overflow
from foldline.dialects.responses.item import read_item
from foldline.history import Item, Role
from tests.agent import CLIENT, FORMS, Agent, events_of
from tests.dialects.support import (
    NAMED,
    TOOLS,
    WINDOW,
    folded,
    hear,
    parse,
    read,
    recall,
    render,
    streamed_reply,
    work,
)
from tests.endpoint import Call, refuse, reply, say
from tests.long_task import RECALL

GO = {"role": "user", "content": "Go."}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"}
both_forms = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def called(id, kind="function_call", **more):
    return {"type": kind, "call_id": id, "name": "read", "arguments": "{}", **more}


def output(id, /, content="out", kind="function_call", **more):
    return {"type": f"{kind}_output", "call_id": id, "output": content, **more}


def history(*items, **fields):
    return parse("responses", input=list(items), **fields)


def sent(request, items):
    return render("responses", request, items)["input"]


@both_forms
def test_string_input_stays_a_string_until_a_hidden_round_follows_it(stream, endpoint, start):
    endpoint.script(reply(calls=[recall()]))
    agent = Agent(start().url, "responses", stream=stream, tools=TOOLS, instructions="Be brief.")
    agent.fields["input"] = "Go."
    assert agent.ask().text == "ok"
    first, second = endpoint.accepted
    assert first.json["input"] == "Go." and second.json["input"][0] == GO
    assert second.extends(first) and second.orders == ["Be brief.", "Go."]


def test_a_catalogue_in_the_input_gets_the_recall_tool_there(endpoint, start):
    functions = {
        "type": "namespace",
        "name": "functions",
        "tools": [FORMS["responses"].tool("read")],
    }
    agent = Agent(start().url, "responses", stream=True)
    agent.history.append({"type": "additional_tools", "role": "developer", "tools": [functions]})
    endpoint.script(reply(calls=[recall()]))
    assert agent.ask("Go.").text == "ok"
    last = endpoint.accepted[-1].json
    assert "tools" not in last
    assert [tool["name"] for tool in last["input"][0]["tools"][0]["tools"]] == ["read", RECALL]


@both_forms
def test_the_response_does_not_repeat_foldlines_tool(stream, endpoint, start):
    answer = Agent(start().url, "responses", stream=stream, tools=TOOLS).ask("Go.")
    assert endpoint.requests[0].tools == ["read", RECALL] and RECALL not in answer.response.text
    assert [tool["name"] for tool in answer.body["tools"]] == ["read"]


def test_reasoning_built_in_and_unknown_items_survive_folds(endpoint, start):
    agent = Agent(start(window=WINDOW).url, "responses", tools=TOOLS)
    lasting = [
        {"type": "compaction", "encrypted_content": "A" * 2000},
        {"type": "configuration_update", "reasoning": {"effort": "low"}},
        {"type": "from_the_future", "anything": [1]},
    ]
    for number in range(20):
        work(agent, endpoint, 1, number)
        agent.history += lasting[number : number + 1]
    search = {"type": "web_search_call", "id": "ws_1", "action": {"query": "tides"}}
    newest = [
        search,
        called("c", "custom_tool_call", input="ls"),
        output("c", "x", "custom_tool_call"),
    ]
    agent.history += newest
    agent.ask()
    items = endpoint.requests[-1].json["input"]
    assert endpoint.accepted == endpoint.requests and len(items) < len(agent.history) / 2
    assert all(item in items for item in lasting) and items[-3:] == newest
    assert all(item in agent.history for item in items if item["type"] == "reasoning")


@pytest.mark.parametrize(
    "entangled",
    [
        [REASONING, {"type": "from_the_future"}, called("a"), output("a")],
        [called("a"), {"role": "user", "content": "Hurry."}, output("a")],
        [called("a", **{"async": True}), called("b"), output("b"), called("c"), output("a")],
        [{"type": "program", "call_id": "p"}, called("a", caller={"caller_id": "p"}), output("a")],
        [{"type": "tool_search_call", "call_id": "a"}, output("a", kind="tool_search", tools=[])],
        [REASONING, {"type": "item_reference", "id": "fc_1"}, output("a")],
    ],
    ids=["unknown between", "late output", "async", "program", "loaded tools", "reference"],
)
def test_what_could_not_be_folded_alone_outlasts_every_fold(entangled):
    later = [item for n in range(30) for item in (called(f"z{n}"), output(f"z{n}", "word " * 300))]
    items = folded("responses", history(GO, *entangled, *later))["input"]
    assert len(items) < len(later) / 2
    assert [item | {"output": ""} for item in items[1 : len(entangled) + 1]] == [
        item | {"output": ""} for item in entangled
    ]


@given(st.lists(st.sampled_from(range(7)), max_size=12), st.integers(0, 12), st.integers(0, 12))
@settings(derandomize=True, deadline=None, database=None, max_examples=500)
def test_an_earlier_history_changes_nothing_about_what_outlasts_a_fold(picks, shared, length):
    kinds = [GO, REASONING, {"type": "unknown"}, called("a"), called("b"), output("a"), output("b")]
    items = [item for pick in picks for item in read_item(json.dumps(kinds[pick]).encode())]
    earlier, helped, alone = items[:length], list(items), list(items)
    mark_entangled(earlier)
    mark_entangled(helped, earlier[:shared])
    mark_entangled(alone)
    assert helped == alone


def test_foldlines_answer_has_the_type_of_its_call():
    request = history(called("a", "custom_tool_call", input="ls"), called("b"))
    answers = [Item(Role.RESULT, "No.", call_id=id, failed=True) for id in "ab"]
    assert sent(request, [*request.history, *answers])[2:] == [
        output("a", "No.", "custom_tool_call"),
        output("b", "No."),
    ]


def test_rewording_keeps_each_items_form_and_other_fields():
    image = {"type": "input_image", "image_url": "data:image/png;base64," + "A" * 400_000}
    run = {"stdout": "long", "stderr": "oh", "outcome": {"type": "exit", "exit_code": 2}}
    part = {"type": "output_text", "text": "long", "annotations": []}
    said = {"type": "message", "id": "msg_1", "role": "assistant", "phase": "commentary"}
    request = history(
        said | {"content": [part]},
        output("a", [{"type": "input_text", "text": "long"}, image], id="fco_1"),
        output("b", [run], "shell_call"),
    )
    assert sent(request, [item.with_text("short") for item in request.history]) == [
        said | {"content": [part | {"text": "short"}]},
        output("a", [{"type": "input_text", "text": "short"}, image], id="fco_1"),
        output("b", [run | {"stdout": "short", "stderr": ""}], "shell_call"),
    ]
    assert request.history[1].tokens < 2000 and request.history[2].text == "long\noh"


def test_a_recalled_screenshot_comes_back_as_an_image():
    shot = {"type": "computer_screenshot", "image_url": "data:,"}
    [original] = history(output("a", shot, "computer_call")).history
    page = Item(Role.RESULT, "page", call_id="r", source=original, attachment=original.attachment)
    assert original.rigid and json.loads(NAMED["responses"].write(page)) == output(
        "r", [{"type": "input_text", "text": "page"}, shot | {"type": "input_image"}]
    )


def test_reasoning_that_is_neither_stored_nor_included_is_not_sent_back(endpoint, start):
    def without_content(body):
        del body["output"][0]["encrypted_content"]

    endpoint.script(reply(thinking="Hm.", calls=[recall()], edit=without_content))
    assert Agent(start().url, "responses", tools=TOOLS).ask("Go.").text == "ok"
    assert [item.get("id") for item in endpoint.accepted[1].json["input"]] == [None] * 3


def test_reasoning_that_lost_its_hidden_call_with_the_plan_is_left_out(endpoint, start, tmp_path):
    agent = Agent(start().url, "responses", tools=TOOLS)
    endpoint.script(reply(thinking="Hm.", calls=[recall(), read(1)]))
    agent.step("Go.")
    agent.url = start(store=str(tmp_path / "empty.db")).url
    orphan = "Item 'rs_1' of type 'reasoning' was provided without its required following item."
    endpoint.script(refuse(400, {"error": {"message": orphan}}))
    work(agent, endpoint, 2, 2)
    assert endpoint.invalid == []
    assert [part.text for part in endpoint.requests[-1].of("thinking")] == ["Now 2."]


def test_a_call_that_the_endpoint_ran_itself_does_not_end_the_rounds(endpoint, start):
    hosted = [called("s", "shell_call"), output("s", [{"stdout": "hi"}], "shell_call")]
    edit = lambda body: body | {"output": hosted + body["output"]}  # noqa: E731
    endpoint.script(reply(calls=[recall()], edit=edit))
    answer = Agent(start().url, "responses", tools=TOOLS).ask("Go.")
    assert answer.items[:2] == hosted and answer.text == "ok" and endpoint.invalid == []


def test_a_built_in_call_for_the_agent_makes_a_reply_mixed(endpoint, start):
    patch = {"type": "apply_patch_call", "call_id": "p", "operation": {"path": "a"}}
    endpoint.script(reply(calls=[recall()], edit=lambda body: body["output"].append(patch)))
    agent = Agent(start().url, "responses", tools=TOOLS)
    assert agent.ask("Go.").items == [patch]
    agent.history.append(output("p", "done", "apply_patch_call"))
    agent.ask()
    assert [item.get("call_id") for item in endpoint.accepted[1].json["input"][1:]] == [
        "call_1_0",
        "p",
    ] * 2


@both_forms
@pytest.mark.parametrize(
    "first_turn",
    [
        [reply(calls=[read(1)])],
        [reply("Hm.", thinking="Hm.", calls=[recall()]), reply(calls=[read(1)])],
        [reply(calls=[recall()]), reply(calls=[recall(), read(1)])],
    ],
    ids=["plain", "hidden round", "mixed"],
)
def test_a_chain_works_from_its_first_request_on(first_turn, stream, endpoint, start):
    endpoint.script(*first_turn, reply(calls=[read(2)]), say("Done."))
    agent = Agent(start().url, "responses", stream=stream, tools=TOOLS, store=True)
    answer = agent.ask("Go.")
    other = start()
    agent.url = other.url
    while answer.calls:
        agent.history.clear()
        agent.fields["previous_response_id"] = answer.body["id"]
        answer = agent.results("out").ask()
    assert answer.text == "Done." and endpoint.invalid == []
    assert endpoint.requests[-1].raw == answer.response.request.content
    assert other.report(1).passed == "held_by_endpoint"


@pytest.mark.parametrize("held", [{"conversation": "conv_1"}, {"background": True}])
def test_a_request_that_the_endpoint_holds_passes_untouched(held, endpoint, start):
    answer = Agent(start().url, "responses", tools=TOOLS, **held).ask("Go.")
    assert endpoint.requests[0].raw == answer.response.request.content


def test_the_agents_own_compaction_is_folded_to_fit(endpoint, start):
    agent = Agent(start(window=WINDOW).url, "responses", tools=TOOLS)
    work(agent, endpoint, 14)
    compacted = {"output": [GO, {"type": "compaction", "encrypted_content": "x"}]}
    endpoint.route("/v1/responses/compact", compacted)
    body = {key: agent.body()[key] for key in ("model", "input", "tools")}
    response = CLIENT.post(f"{agent.url}/responses/compact", json=body, headers=agent.headers)
    assert response.json() == compacted
    asked = endpoint.others[-1].json
    assert asked["tools"] == body["tools"] and len(json.dumps(asked)) < 4 * WINDOW


def test_input_tokens_answers_for_the_request_as_it_would_be_sent(endpoint, start):
    agent = Agent(start(window=WINDOW).url, "responses", tools=TOOLS)
    work(agent, endpoint, 14)
    url = f"{agent.url}/responses/input_tokens"
    counted = CLIENT.post(url, json=agent.body(), headers=agent.headers)
    agent.ask()
    assert counted.json() == {"input_tokens": endpoint.requests[-1].tokens}


def test_an_overflow_inside_a_stream_is_retried_as_one_response(endpoint, start):
    agent = Agent(endpoint.url, "responses", stream=True, tools=TOOLS)
    work(agent, endpoint, 14)
    agent.url, endpoint.window = start().url, WINDOW
    assert agent.ask().text == "ok" and endpoint.overflows


def test_the_overflow_of_a_stream_is_a_failed_response_that_another_proxy_can_read():
    refusal = NAMED["responses"].overflow(history(stream=True), 100, 200, "Advice.")
    created, error, failed = events = events_of(refusal.body)
    assert [event["sequence_number"] for event in events] == [0, 1, 2]
    assert failed["response"]["id"] == created["response"]["id"]
    assert failed["response"]["error"]["code"] == "context_length_exceeded"
    assert read_overflow(200, json.dumps(error).encode()).window == 100
    begun = events_of(streamed_reply("responses").broken_off(refusal.body))
    assert begun[-1]["response"]["error"] == failed["response"]["error"]


def without(*keys):
    return lambda events: [{k: v for k, v in each.items() if k not in keys} for each in events]


def unnumbered_deltas(events):
    return [without("sequence_number")([e])[0] if "delta" in e else e for e in events]


def empty_final_output(events):
    events[-1]["response"] = events[-1]["response"] | {"output": []}


def only_the_ends(events):
    return [events[0], events[-1]]


def only_text_streamed(events):
    return [event for event in events if not event.get("output_index")]


@pytest.mark.parametrize(
    "edit", [unnumbered_deltas, empty_final_output, only_the_ends, only_text_streamed]
)
def test_the_sdk_accepts_rounds_merged_from_a_gateways_streams(edit, endpoint, start):
    endpoint.script(reply("One. ", calls=[recall()], edit=edit), say("Two.", edit=edit))
    tools = [FORMS["responses"].tool("read")]
    client = openai.OpenAI(base_url=start().url, api_key="k", max_retries=0)
    with client, client.responses.stream(model="m", input="Go.", tools=tools) as stream:
        assert stream.get_final_response().output_text == "One. Two."


def test_events_without_indexes_are_told_apart_by_their_items(endpoint, start):
    edit = without("output_index", "sequence_number")
    endpoint.script(reply("Hm.", calls=[recall(), Call("shell", "ls", custom=True)], edit=edit))
    events = events_of(
        Agent(start().url, "responses", stream=True, tools=TOOLS).user("Go.").post().content
    )
    assert RECALL not in str(events) and "passphrase" not in str(events)
    assert [item["type"] for item in events[-1]["response"]["output"]] == [
        "message",
        "custom_tool_call",
    ]


def test_a_call_waits_for_a_name_that_comes_only_at_its_end():
    added = {"type": "response.output_item.added", "output_index": 0, "item": called("a", name="")}
    done = added | {"type": "response.output_item.done", "item": called("a", name=RECALL)}
    relayed, round_ = hear(streamed_reply("responses"), added, done)
    assert relayed == b"" and [call.name for call in round_.calls] == [RECALL]
