import json
from itertools import chain

import pytest

from foldline.dialects.base import HeldElsewhere, Refusal
from foldline.history import Item, Role, Usage
from tests.agent import CLIENT, Agent, events_of
from tests.dialects.support import (
    MARK,
    NAMED,
    TOOLS,
    WINDOW,
    breaks,
    folded,
    hear,
    parse,
    read,
    recall,
    render,
    streamed_reply,
    work,
)
from tests.endpoint import call, refuse, reply, say
from tests.long_task import RECALL
from tests.runs import recalled, refs_in

MANUAL = {"type": "enabled", "budget_tokens": 128}
IMAGE = {"type": "image", "source": {"type": "base64", "data": "A" * 400_000}}


def text(words, **more):
    return {"type": "text", "text": words, **more}


def use(id, **more):
    return {"type": "tool_use", "id": id, "name": "read", "input": {}, **more}


def result(id, content="out", **more):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **more}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def history(*messages, **fields):
    return parse("messages", messages=list(messages), **fields)


def sent(request, items, **outgoing):
    return render("messages", request, items, **outgoing)["messages"]


def invalid(message):
    return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


def test_an_untouched_request_keeps_its_bytes(endpoint, start):
    messages = (
        b'[{ "role" : "user", "content" : "Go \\u0041" },'
        b'{"content": [%b, %b], "role": "assistant"},'
        b'{"role": "user", "content": [ %b , %b , {"type": "text", "text": "And?"} ] }]'
    ) % tuple(json.dumps(each).encode() for each in (use("a"), use("b"), result("a"), result("b")))
    body = b'{"model":"m","max_tokens":9,"messages":%b}' % messages
    CLIENT.post(f"{start().url}/messages", content=body)
    assert endpoint.accepted[0].raw == body


def test_digests_are_blind_to_cache_marks_and_to_the_form_of_content():
    plain = history({"role": "user", "content": "Go."}, assistant(use("a")), user(result("a")))
    marked = history(
        user(text("Go.", cache_control=MARK)),
        assistant(use("a", cache_control=MARK)),
        user(result("a", [text("out", cache_control=MARK)])),
    )
    assert [item.digest for item in plain.history] == [item.digest for item in marked.history]


def test_results_regroup_around_a_rewording_and_an_answer():
    theirs = user(result("a", is_error=True), result("c", [text("big"), IMAGE]), text("Also."))
    request = history(user(text("Go.")), assistant(use("a"), use("b"), use("c")), theirs)
    go, calls, first, last, also = request.history
    answer = Item(Role.RESULT, "ours", call_id="b", failed=True)
    items = [go, calls, first.with_text("short"), answer, last.with_text("small"), also]
    assert sent(request, items)[2] == user(
        result("a", "short", is_error=True),
        result("b", "ours", is_error=True),
        result("c", [text("small"), IMAGE]),
        text("Also."),
    )
    assert sent(request, [go, also]) == [user(text("Go.")), user(text("Also."))]
    assert last.tokens < 2000


def test_a_recalled_image_comes_back_without_the_originals_mark():
    marked = result("a", [text("shot"), IMAGE | {"cache_control": MARK}])
    original = history(assistant(use("a")), user(marked, text("Hm."))).history[1]
    page = Item(Role.RESULT, "page", call_id="r", source=original, attachment=original.attachment)
    assert json.loads(NAMED["messages"].write(page)) == user(result("r", [text("page"), IMAGE]))


def test_a_text_document_costs_what_its_text_does():
    document = {"type": "document", "source": {"type": "text", "data": "word " * 5000}}
    assert history(user(document)).history[0].tokens == pytest.approx(5000, rel=0.05)


def test_rewording_a_reply_keeps_its_other_blocks_and_its_mark():
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "q"}}
    found = {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"title": "Tides"}]}
    request = history(assistant(search, found, text("A"), text("B"), use("a", cache_control=MARK)))
    [item] = request.history
    assert item.text == "AB" and "Tides" in item.content and item.role is Role.ASSISTANT
    assert sent(request, [item.with_text("short")]) == [
        assistant(search, found, text("short"), use("a", cache_control=MARK))
    ]


@pytest.mark.parametrize(
    "entangled",
    [
        [
            assistant({"type": "server_tool_use", "id": "s"}, use("a")),
            user(result("a")),
            assistant({"type": "code_execution_tool_result", "tool_use_id": "s"}),
        ],
        [assistant({"type": "compaction", "content": "So far."}, use("a")), user(result("a"))],
        [assistant(use("a")), user(result("a", [{"type": "tool_reference", "tool_name": "x"}]))],
        [
            assistant(use("a")),
            user(result("a", status="running")),
            assistant(use("b")),
            user(result("b"), result("a")),
        ],
    ],
    ids=["server call over two replies", "compaction", "loaded tool", "running call"],
)
def test_what_later_steps_depend_on_outlasts_every_fold(entangled):
    def outline(messages):
        return [[b | {"content": ""} for b in message["content"]] for message in messages]

    steps = [(assistant(use(f"z{n}")), user(result(f"z{n}", "word " * 300))) for n in range(30)]
    request = history(user(text("Go.")), *entangled, *chain(*steps))
    messages = folded("messages", request)["messages"]
    assert len(messages) < len(steps)
    assert outline(messages[1 : len(entangled) + 1]) == outline(entangled)


def test_a_large_result_beside_a_loaded_tool_still_shrinks(endpoint, start):
    agent = Agent(start(window=WINDOW).url, "messages", tools=TOOLS).user("Go.")
    loaded = result("a", [{"type": "tool_reference", "tool_name": "read"}])
    large = result("b", "".join(TOOLS["read"](number) for number in range(20)))
    agent.history += [assistant(use("a"), use("b")), user(loaded, large)]
    work(agent, endpoint, 14)
    assert endpoint.accepted == endpoint.requests
    assert any(loaded in message["content"] for message in endpoint.requests[-1].json["messages"])


@pytest.mark.parametrize(
    ("notice", "folded_first"),
    [
        ("Wasted call — file unchanged since your last Read.", True),
        ("File unchanged since last read.", False),
    ],
    ids=["fold first", "notice first"],
)
def test_an_unchanged_file_notice_leads_to_the_earlier_read(notice, folded_first, endpoint, start):
    reads = iter([TOOLS["read"](0), notice])
    tools = TOOLS | {"Read": lambda file_path: next(reads)}
    agent = Agent(start(policy="explicit").url, "messages", tools=tools)
    endpoint.script(call("Read", file_path="/a"))
    agent.step("Go.")
    work(agent, endpoint, 12, 1)
    endpoint.script(call("Read", file_path="/a"))
    for folding in (folded_first, not folded_first):
        agent.headers["x-foldline-checkpoint"] = str(folding)
        agent.step()
    told = endpoint.requests[-1].results[-1].text
    assert told.startswith(notice) and breaks(endpoint.requests) == 1
    endpoint.script(call(RECALL, ref=refs_in(told)[0]))
    agent.ask("Look again.")
    assert recalled(endpoint.requests[-1].results[-1]) == TOOLS["read"](0)


def test_a_system_message_moves_up_to_the_next_reply_when_its_own_is_folded():
    system = {"role": "system", "content": "Env.", "output_config": {"effort": "low"}}
    one, two, said = user(text("One.")), user(text("Two.")), assistant(text("Yes."))
    request = history(one, system, assistant(text("Gone.")), two, said)
    kept = [item for item in request.history if item.text != "Gone."]
    assert sent(request, kept, voided=3) == [one, two, system, said]


@pytest.mark.parametrize("thinking", [{"type": "adaptive"}, MANUAL, None])
def test_no_signature_is_refused_over_folds_and_recalls(thinking, endpoint, start):
    agent = Agent(start(window=WINDOW).url, "messages", stream=True, tools=TOOLS, thinking=thinking)
    agent.headers["anthropic-beta"] = "theirs"
    for first in (0, 12):
        work(agent, endpoint, 12, first)
        endpoint.script(reply(thinking="Back.", calls=[recall()]))
    agent.ask()
    assert endpoint.invalid == [] and 2 <= breaks(endpoint.requests) <= 8
    last = endpoint.requests[-1]
    assert last.of("thinking")[-1].text == "Back."
    assert last.headers["anthropic-beta"].startswith("theirs")
    assert bool(last.dropped) == (thinking == {"type": "adaptive"})


def test_an_endpoint_that_does_not_know_the_beta_is_asked_with_it_once(endpoint, start):
    def gateway(request):
        if "block_binding" in request.json["thinking"]:
            return refuse(400, invalid("thinking.block_binding: Extra inputs are not permitted"))
        return reply(thinking="On.", calls=[read(len(endpoint.requests))])

    endpoint.otherwise = gateway
    agent = Agent(start(window=WINDOW).url, "messages", tools=TOOLS).user("Go.")
    for _ in range(24):
        agent.step()
    assert [each.status for each in endpoint.requests].count(400) == 1 and endpoint.invalid == []


def test_an_endpoint_that_binds_and_needs_thinking_is_asked_without_thinking(endpoint, start):
    def demanding(request):
        replies = [each for each in request.json["messages"] if each["role"] == "assistant"]
        bare = replies and replies[-1]["content"][0]["type"] != "thinking"
        if request.json["thinking"]["type"] == "disabled":
            return reply(calls=[read(len(endpoint.requests))])
        if bare:
            return refuse(400, invalid("Expected `thinking` or `redacted_thinking`"))
        return reply(thinking="On.", calls=[read(len(endpoint.requests))])

    endpoint.otherwise = demanding
    agent = Agent(start(window=WINDOW).url, "messages", tools=TOOLS, thinking=MANUAL).user("Go.")
    for _ in range(30):
        agent.step()
    assert [each.status for each in endpoint.requests].count(400) == 2


@pytest.mark.parametrize(("model", "kept"), [("claude-haiku-4-5", 2), ("claude-opus-5-5", 1)])
def test_manual_thinking_stays_for_models_that_bind_nothing(model, kept):
    said = assistant({"type": "thinking", "thinking": "", "signature": "s"}, use("a"))
    request = history(said, user(result("a")), model=model, thinking=MANUAL)
    assert len(sent(request, request.history, voided=2)[0]["content"]) == kept


@pytest.mark.parametrize("thinking", [{"type": "adaptive"}, MANUAL])
def test_a_lost_plan_is_invisible_to_the_agent_each_time(thinking, endpoint, start, tmp_path):
    agent = Agent("", "messages", tools=TOOLS, thinking=thinking)
    for life in range(3):
        agent.url = start(store=str(tmp_path / f"{life}.db")).url
        endpoint.script(reply(thinking="Back.", calls=[recall()]))
        work(agent, endpoint, 3, 3 * life)
    assert len(agent.calls) == 9 and len(endpoint.invalid) <= 2


@pytest.mark.parametrize(
    ("message", "concession"),
    [
        ("The block is bound to a different conversation. Set block_binding.", "stale_thinking"),
        ("messages.1.content.0: Invalid `signature` in `thinking` block", "stale_thinking"),
        ("Unexpected value(s) for the `anthropic-beta` header", "no_block_binding"),
        ("The `content[].thinking` in the thinking mode must be passed back", "thinking_required"),
        ("The request signature we calculated does not match", None),
    ],
)
def test_refusals_name_their_concession(message, concession):
    refusal = Refusal(400, json.dumps(invalid(message)).encode())
    assert NAMED["messages"].concession(history(), refusal) == concession


@pytest.mark.parametrize("automatic", [False, True])
@pytest.mark.parametrize(("rounds", "wide"), [(7, 1), (1, 12)])
def test_each_request_reads_the_whole_of_the_last_from_the_cache(
    rounds, wide, automatic, endpoint, start
):
    agent = Agent(start().url, "messages", tools=TOOLS, system="Be brief.")
    if automatic:
        body = agent.body
        agent.body = lambda: body() | {"messages": agent.history[1:], "cache_control": MARK}
    work(agent, endpoint, 1)
    asked = [recall(f"q{n}") for n in range(wide)]
    endpoint.script(*[reply("Hm.", thinking="Hm.", calls=asked)] * rounds)
    endpoint.script(reply(calls=[read(1), *asked]))
    agent.step()
    work(agent, endpoint, 2, 2)
    requests = endpoint.requests
    assert [each.cached for each in requests[1:]] == [each.tokens for each in requests[:-1]]


def test_four_marks_stay_four_when_one_is_needed_within_reach(endpoint, start):
    agent = Agent(start().url, "messages", tools=TOOLS, system="Be brief.")
    agent.history.append(user(*(text(word, cache_control=MARK) for word in "ab")))
    work(agent, endpoint, 1)
    endpoint.script(reply(calls=[recall(f"q{n}") for n in range(12)]))
    work(agent, endpoint, 1, 1)
    assert endpoint.invalid == []
    assert endpoint.requests[-1].cached == endpoint.requests[-2].tokens


def test_the_mark_of_a_folded_or_replaced_item_passes_to_what_stands_in_its_place():
    request = history(
        user(text("Go.")),
        assistant(use("a")),
        user(result("a", cache_control=MARK)),
        assistant(text("Merged."), use("b", cache_control=MARK)),
        user(result("b")),
    )
    go, _, _, merged, last = request.history
    assert sent(request, [go, merged, last])[0] == user(text("Go.", cache_control=MARK))
    real = NAMED["messages"].read(json.dumps(assistant(use("b"))).encode())
    replaced = sent(request, [*request.history[:3], *real, last])
    assert replaced[3:] == [assistant(use("b", cache_control=MARK)), user(result("b"))]


def test_count_tokens_answers_for_the_request_as_it_would_be_sent(endpoint, start):
    agent = Agent(start(window=WINDOW).url, "messages", tools=TOOLS)
    while not breaks(endpoint.requests):
        work(agent, endpoint, 1, len(agent.answers))
    body = {key: value for key, value in agent.body().items() if key != "max_tokens"}
    counted = CLIENT.post(f"{agent.url}/messages/count_tokens", json=body, headers=agent.headers)
    agent.ask()
    assert counted.json() == {"input_tokens": endpoint.requests[-1].tokens}


def test_a_prefill_stays_last_and_whole_through_a_fold(endpoint, start):
    agent = Agent(start(window=WINDOW).url, "messages", tools=TOOLS)
    work(agent, endpoint, 14)
    prefill = {"role": "assistant", "content": "The answer is " * 200 + "this:"}
    agent.history.append(prefill)
    agent.ask()
    assert endpoint.accepted[-1].json["messages"][-1] == prefill


def test_a_paused_turn_reaches_the_agent_and_goes_on(endpoint, start):
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
    paused = {"content": [search], "stop_reason": "pause_turn"}
    endpoint.script(reply("Hm.", calls=[recall()]), say("", edit=lambda body: body | paused))
    agent = Agent(start().url, "messages", tools=TOOLS)
    answer = agent.ask("Go.")
    assert (answer.finish, answer.body["content"]) == ("pause_turn", [text("Hm."), search])
    assert agent.ask().text == "ok" and endpoint.invalid == []


def test_a_thread_is_held_by_the_endpoint():
    with pytest.raises(HeldElsewhere):
        history(thread={"type": "create"})


def test_a_lower_allowance_stays_above_the_thinking_budget():
    request = history(max_tokens=64_000, thinking={"type": "enabled", "budget_tokens": 32_000})
    body = render("messages", request, reply_tokens=4000)
    assert (body["max_tokens"], body["thinking"]["budget_tokens"]) == (4000, 2000)


def block(index, opening, *deltas, **stop):
    yield {"type": "content_block_start", "index": index, "content_block": opening}
    yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
    yield {"type": "content_block_stop", "index": index, **stop}


def message(*events, stop="tool_use", usage=None, last_usage=None):
    yield {"type": "message_start", "message": {"usage": usage or {"input_tokens": 1}}}
    yield from events
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": last_usage or {}}
    yield {"type": "message_stop"}


def test_a_streamed_round_is_put_together_as_the_sdk_would():
    cited = {"type": "citations_delta", "citation": {"cited_text": "c"}}
    halves = [{"type": "text_delta", "text": half} for half in ("\ud83d", "\ude00")]
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
    cut_off = {"type": "input_json_delta", "partial_json": '{"ref": "fo'}
    _, round_ = hear(
        streamed_reply("messages"),
        *message(
            *block(0, {"type": "redacted_thinking", "data": "x"}),
            *block(1, search, {"type": "input_json_delta", "partial_json": '{"query": "q"}'}),
            *block(2, text(""), cited, *halves),
            *block(3, text("")),
            *block(4, use("a"), cut_off),
        ),
    )
    assert json.loads(round_.elements[0]) == assistant(
        {"type": "redacted_thinking", "data": "x"},
        search | {"input": {"query": "q"}},
        text("\U0001f600", citations=[{"cited_text": "c"}]),
        use("a"),
    )
    assert round_.text == "\U0001f600" and round_.calls[0].parsed is None


def test_usage_is_the_last_rounds_even_where_only_the_opening_states_it():
    response = streamed_reply("messages")
    early = {"input_tokens": 5, "cache_creation_input_tokens": 900}
    hear(response, *message(*block(0, text("A")), *block(1, use("a", name=RECALL)), usage=early))
    response.hide(text=False)
    late = {"input_tokens": 7, "cache_read_input_tokens": 905}
    hear(response, *message(stop="end_turn", usage=late, last_usage={"output_tokens": 3}))
    usage = events_of(response.finish(()))[0]["usage"]
    assert usage == late | {"cache_creation_input_tokens": 0, "output_tokens": 3}


def test_the_prompt_size_comes_from_the_last_of_a_server_tools_iterations():
    calls = [{"type": "message", "input_tokens": n} for n in (100, 150)] + [{"type": "compaction"}]
    usage = {"input_tokens": 250, "output_tokens": 9, "iterations": calls}
    _, round_ = hear(streamed_reply("messages"), *message(last_usage=usage))
    assert round_.usage == Usage(prompt=150, output=9)


def test_the_block_after_an_incomplete_one_takes_its_index():
    response = streamed_reply("messages")
    hear(response, *message(*block(0, text("A")), *block(1, use("a", name=RECALL))))
    response.hide(text=False)
    blocks = [*block(0, text("B"), incomplete=True), *block(0, {"type": "fallback"})]
    relayed, round_ = hear(response, *message(*blocks))
    assert [event["index"] for event in events_of(relayed)] == [1, 1, 1, 1]
    assert json.loads(round_.elements[0]) == assistant({"type": "fallback"})
