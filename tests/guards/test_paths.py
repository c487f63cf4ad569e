"""The path guard, through a running foldline: no way leads around it."""

import json

import pytest

from foldline.guards import PathGuard
from tests.agent import CLIENT, Agent, Refused, every_dialect, every_wire
from tests.endpoint import Call, call, refuse, reply, say
from tests.guards.research import reported, some_wires

INSIDE, OUTSIDE = call("read_file", path="/workspace/a"), call("read_file", path="/outside/b")


@pytest.fixture
def guarded(start):
    return lambda **settings: start(read_write_paths=["/workspace"], **settings)


def reader(proxy, dialect="chat", **options):
    tools = {"read_file": lambda path: f"The text of {path}."}
    return Agent(proxy.url, dialect, **{"tools": tools} | options).user("Read.")


def assert_refuses_and_explains(agent, endpoint):
    endpoint.script(reply(thinking="Hm.", calls=[OUTSIDE]), INSIDE, say("Done."))
    assert agent.run().text == "Done."
    assert [each.arguments for each in agent.calls] == [{"path": "/workspace/a"}]
    assert b"/outside" not in agent.answers[0].response.content
    assert "'/outside/b' is outside the allowed folders" in endpoint.requests[-1].results[0].text
    assert not endpoint.invalid


@every_wire
def test_a_refused_call_never_reaches_the_agent(guarded, endpoint, dialect, stream):
    proxy = guarded()
    assert_refuses_and_explains(reader(proxy, dialect, stream=stream), endpoint)
    assert reported(proxy, "paths_refused", turns=2) == 1


@every_wire
def test_the_allowed_calls_of_the_same_reply_go_through(guarded, endpoint, dialect, stream):
    endpoint.script(reply(calls=[INSIDE, OUTSIDE, INSIDE]), say("Done."))
    agent = reader(guarded(), dialect, stream=stream)
    agent.run()
    assert len(agent.calls) == 2
    refused = ["refused" in each.text for each in endpoint.requests[-1].results]
    assert refused == [False, True, False]


@some_wires
def test_no_header_switches_it_off(guarded, endpoint, dialect, stream):
    agent = reader(guarded(), dialect, stream=stream, headers={"x-foldline": "off"})
    assert_refuses_and_explains(agent, endpoint)
    assert endpoint.requests[-1].tools == ["read_file"]


@some_wires
def test_shadow_mode_does_not_switch_it_off(guarded, endpoint, dialect, stream):
    assert_refuses_and_explains(reader(guarded(shadow=True), dialect, stream=stream), endpoint)


def test_a_store_that_is_down_does_not_switch_it_off(guarded, endpoint, tmp_path):
    (tmp_path / "file").touch()
    proxy = guarded(store=str(tmp_path / "file" / "foldline.db"))
    assert_refuses_and_explains(reader(proxy), endpoint)
    assert proxy.metric("foldline_store_failures_total")


def test_a_first_stored_response_is_checked(guarded, endpoint):
    assert_refuses_and_explains(reader(guarded(), "responses", store=True), endpoint)


@every_wire
def test_a_model_that_insists_still_ends_its_turn(guarded, endpoint, dialect, stream):
    endpoint.otherwise = OUTSIDE
    answer = reader(guarded(), dialect, stream=stream).ask()
    assert not answer.calls and "path guard refused" in answer.text


@every_wire
@pytest.mark.parametrize(
    "text", ['{"path": "/outside/b"', '{"path": "/outside/b", "path": "/workspace"}']
)
def test_arguments_that_can_be_misread_never_arrive(guarded, endpoint, dialect, stream, text):
    def with_the_text(events):
        [piece] = (event["delta"] for event in events if event["type"] == "content_block_delta")
        piece["partial_json"] = text

    if dialect != "messages":
        endpoint.script(reply(calls=[Call("read_file", text)]))
    elif stream:
        endpoint.script(reply(calls=[Call("read_file")], edit=with_the_text))
    else:
        block = f'{{"type": "tool_use", "id": "t", "name": "read_file", "input": {text}}}'
        endpoint.script(refuse(200, f'{{"content": [{block}]}}'))
    assert b"/outside" not in reader(guarded(), dialect, stream=stream).post().content


@every_dialect
@pytest.mark.parametrize("fault", ["end_after", "reset_after"])
def test_a_stream_that_breaks_off_releases_no_call(guarded, endpoint, dialect, fault):
    endpoint.script(reply("Reading.", calls=[INSIDE], **{fault: "/workspace"}))
    with pytest.raises(Refused) as refused:
        reader(guarded(), dialect, stream=True).ask()
    assert b"/workspace" not in refused.value.response.content


@every_dialect
def test_a_reply_that_is_both_an_error_and_a_call_is_refused(guarded, endpoint, dialect):
    endpoint.script(reply(calls=[OUTSIDE], edit=lambda body: body | {"error": {"message": "Odd."}}))
    response = reader(guarded(), dialect).post()
    assert response.status_code == 502
    assert "Odd." in response.text and "/outside" not in response.text


def test_a_second_choice_that_nobody_asked_for_is_refused(guarded, endpoint):
    first = {"index": 0, "message": {"role": "assistant", "content": "Hi."}}
    endpoint.script(reply(calls=[OUTSIDE], edit=lambda b: b | {"choices": [first, *b["choices"]]}))
    assert reader(guarded()).post().status_code == 502


def test_a_redirect_is_not_handed_to_the_agent(guarded, endpoint):
    endpoint.script(refuse(307, b"", {"location": f"{endpoint.url}/chat/completions"}))
    response = reader(guarded()).post()
    assert response.status_code == 502 and "location" not in response.headers


def test_a_refused_call_in_the_old_functions_form_ends_the_turn(guarded, endpoint):
    called = {"name": "read_file", "arguments": json.dumps({"path": "/outside/b"})}
    choice = {"message": {"role": "assistant", "function_call": called}}
    choice["finish_reason"] = "function_call"
    endpoint.script(say("", edit=lambda body: body | {"choices": [choice]}))
    answer = reader(guarded(), tools=(), functions=[{"name": "read_file"}]).ask()
    assert "path guard refused" in answer.text and "function_call" not in answer.items[0]
    assert answer.finish == "stop"


@pytest.mark.parametrize(
    ("dialect", "fields", "why"),
    [
        ("chat", {"n": 2}, "several choices"),
        ("chat", {"messages": [{"role": "narrator"}]}, "does not understand"),
        ("responses", {"previous_response_id": "resp_1"}, "whole history"),
    ],
)
@pytest.mark.parametrize("switch", ["on", "off"])
def test_a_request_that_cannot_be_followed_is_not_sent(
    guarded, endpoint, dialect, fields, why, switch
):
    response = reader(guarded(), dialect, headers={"x-foldline": switch}, **fields).post()
    assert response.status_code == 400 and why in response.text
    assert not endpoint.requests


def test_a_fault_in_foldline_refuses_the_request(guarded, endpoint, monkeypatch):
    monkeypatch.setattr(PathGuard, "refusal", lambda self, call: 1 / 0)
    endpoint.otherwise = OUTSIDE
    response = reader(guarded()).post()
    assert response.status_code == 500 and "path guard" in response.text
    assert len(endpoint.requests) == 1


def test_only_routes_without_calls_pass_through(guarded, endpoint):
    url = guarded().url
    for route in ("responses/resp_1", "threads/t/runs", "files/f/content"):
        assert CLIENT.get(f"{url}/{route}").status_code == 403
    assert CLIENT.post(f"{url}/models/m:generateContent", json={}).status_code == 403
    assert not endpoint.others
    CLIENT.get(f"{url}/models")
    CLIENT.post(f"{url}/embeddings", json={})
    CLIENT.post(f"{url}/messages/count_tokens", json={"messages": "unreadable"})
    assert len(endpoint.others) == 3
