"""What fuzzing and the search of generated conversations have found, each at its smallest."""

import json

import pytest

from foldline import history
from foldline.compact.calls import brief
from foldline.dialects.wire import split
from fuzz import seeds, targets
from tests.agent import every_wire
from tests.endpoint import Call, call, reply, say
from tests.runs import RECALL, folds, refs_in, survey, surveyor


@pytest.mark.parametrize("name", ["requests", "events", "overflows", "recalls"])
def test_the_fuzz_targets_hold_for_their_seeds(name):
    for seed in getattr(seeds, name)():
        getattr(targets, name)(seed)


@pytest.mark.parametrize(
    "text", [rb"\ud83d", rb"\\ud83d \ud83d", rb"\\\ud83d\b", rb"\ud83d\ude00\ud83d"]
)
def test_half_a_character_is_told_from_text_that_spells_it(text):
    targets.requests(b'{"%b":"%b","messages":[{"role":"user","content":"%b"}]}' % ((text,) * 3))


def test_a_broken_escape_is_not_taken_for_half_a_character():
    with pytest.raises(ValueError):
        split(rb'{"messages":["\ud8zz"]}')


def test_a_built_in_call_may_have_a_number_for_its_id():
    targets.events(b'{"output":[{"type":"shell_call","call_id":1.5}]}')


@every_wire
@pytest.mark.parametrize("tokens", [-5, 2**70, float("inf")])
def test_absurd_usage_is_passed_on_and_fails_nothing(
    start, endpoint, caplog, dialect, stream, tokens
):
    proxy = start(window=9000)
    endpoint.script(say("Hi.", prompt_tokens=tokens))
    assert "Hi." in surveyor(proxy, dialect, stream=stream).post().text
    assert not proxy.report(0).passed and len(endpoint.requests) == 1
    proxy.stop()
    assert "Traceback" not in caplog.text


def test_a_round_that_cannot_be_sent_back_does_not_stop_the_folding(start, endpoint):
    def with_a_message_of_no_role(body):
        body["output"].insert(0, {"type": "message", "content": []})

    agent = surveyor(start(window=3000), "responses")
    calls = [Call(RECALL, {"search": "gate"}), Call("survey")]
    endpoint.script(reply(calls=calls, edit=with_a_message_of_no_role))
    agent.ask()
    del agent.history[1]
    survey(agent.results("Done."), endpoint, range(10))
    assert folds(endpoint.requests) and endpoint.overflows == endpoint.invalid == []


def test_a_checkpoint_keeps_the_old_rounds_that_a_recent_recall_depends_on(start, endpoint):
    """The reference of a table of contents covers the hidden rounds of its time."""
    agent = surveyor(start(window=20_000, policy="explicit"))

    def checkpoint(*script):
        endpoint.script(*script)
        agent.headers["x-foldline-checkpoint"] = "1"
        survey(agent, endpoint, [len(agent.history)])
        del agent.headers["x-foldline-checkpoint"]

    survey(agent, endpoint, range(100, 108))
    endpoint.script(call(RECALL, search="gate"))
    survey(agent, endpoint, [108, 109], lines=200)
    checkpoint(lambda request: call(RECALL, ref=refs_in(request.text)[0], count=1))
    survey(agent, endpoint, [110], lines=200)
    checkpoint()
    assert folds(endpoint.requests) == 2
    assert "there is no" not in endpoint.requests[-1].text


@pytest.mark.parametrize("levels", [300, 30_000, 50_000, 100_000])
def test_arguments_nested_too_deep_to_walk_are_taken_as_text(levels):
    nested = history.Call("1", "survey", '{"a":' * levels + "1" + "}" * levels)
    assert nested.parsed is None
    assert nested.signature == f"survey {json.dumps(nested.arguments)}"
    assert brief(nested, 10) == 'survey {"a":{"a":…'
