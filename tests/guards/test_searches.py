"""Repeated searches, through a running foldline."""

import pytest

from tests.agent import every_dialect, every_wire
from tests.endpoint import Gate, reply, say
from tests.guards.research import Researcher, hits, reported, search, some_wires, visits

both_modes = pytest.mark.parametrize("mode", ["rewrite", "reject"])


@every_wire
def test_a_repeat_is_pointed_to_its_result_while_that_is_visible(start, endpoint, dialect, stream):
    proxy = start()
    agent = Researcher(proxy, dialect, stream=stream).steps(endpoint, search("tides"))
    endpoint.script(search("tides", num=20), search("waves"), say("Done."))
    assert agent.run().text == "Done."
    assert agent.ran == ["tides", "waves"]
    told, last = endpoint.requests[2], endpoint.requests[-1]
    assert "stands above" in told.results[-1].text and told.text.count(hits("tides")) == 1
    assert last.extends(told) and not endpoint.invalid
    assert reported(proxy, "searches_held", turns=3) == 1


@some_wires
def test_a_repeat_brings_its_folded_result_back(start, endpoint, dialect, stream):
    agent = Researcher(start(), dialect, stream=stream)
    agent.steps(endpoint, *visits(2), search("tides"), *visits(8, start=2))
    endpoint.script(search("tides"), say("Done."))
    assert agent.step_after_a_fold().text == "Done."
    assert hits("tides") not in endpoint.requests[-2].text
    assert hits("tides") in endpoint.requests[-1].results[-1].text


@every_wire
def test_the_other_calls_of_a_reply_are_not_lost(start, endpoint, dialect, stream):
    agent = Researcher(start(), dialect, stream=stream).steps(endpoint, search("tides"))
    calls = [*visits(1), search("tides"), search("waves")]
    endpoint.script(reply("Three.", thinking="Hm.", calls=calls), say("Done."))
    assert [each.name for each in agent.step().calls] == ["visit", "web_search"]
    agent.step()
    visited, repeated, new = endpoint.requests[-1].results[-3:]
    assert "site-0" in visited.text and "made before" in repeated.text and "waves" in new.text
    assert not endpoint.invalid


@every_wire
def test_reject_drops_the_whole_reply_and_samples_again(start, endpoint, dialect, stream):
    agent = Researcher(start(repeated_searches="reject"), dialect, stream=stream)
    agent.steps(endpoint, search("tides"))
    dropped = reply("Again.", thinking="Hm.", calls=[*visits(1), search("tides")])
    endpoint.script(dropped, reply(thinking="So.", calls=[search("waves")]), say("Done."))
    answer = agent.step()
    assert b"site-0" not in answer.response.content
    assert answer.text == ("Again." if stream else "")
    assert endpoint.requests[-1].parts == endpoint.requests[-2].parts
    agent.step()
    assert agent.ran == ["tides", "waves"]
    assert "Again." not in endpoint.requests[-1].text and not endpoint.invalid


@some_wires
@both_modes
def test_the_fifth_repeat_passes_and_the_latch_holds_on_any_replica(
    start, endpoint, dialect, stream, mode
):
    first, second = start(repeated_searches=mode), start(repeated_searches=mode)
    agent = Researcher(first, dialect, stream=stream).steps(endpoint, search("tides"))
    endpoint.otherwise = search("tides")
    agent.step()
    assert len(endpoint.requests) == 1 + 5
    assert reported(first, "searches_held", turns=2) == 4
    agent.url = second.url
    agent.step()
    assert len(endpoint.requests) == 1 + 5 + 1
    assert reported(second, "searches_passed", turns=1) == 1
    agent.steps(endpoint, search("waves"))
    endpoint.script(search("tides"), say("Done."))
    assert agent.step().text == "Done." and not endpoint.invalid


@some_wires
@both_modes
def test_37_searches_repeated_after_a_fold_all_run_once(start, endpoint, dialect, stream, mode):
    proxy = start(window=6000, repeated_searches=mode)
    agent = Researcher(proxy, dialect, stream=stream)
    queries = [f"topic {number}" for number in range(37)]
    agent.steps(endpoint, *map(search, queries))
    assert hits(queries[0]) not in endpoint.requests[-1].text
    for at in range(0, 37, 4):
        endpoint.script(*map(search, queries[at : at + 4]), search(f"new topic {at}"))
    endpoint.script(say("Done."))
    assert agent.run().text == "Done."
    assert len(agent.ran) == len(set(agent.ran)) == 37 + 10
    assert reported(proxy, "searches_held", turns=len(agent.answers)) == 37
    assert not endpoint.invalid and not endpoint.overflows


@some_wires
@both_modes
def test_a_model_that_never_moves_on_still_ends_every_turn(start, endpoint, dialect, stream, mode):
    agent = Researcher(start(repeated_searches=mode), dialect, stream=stream)
    endpoint.otherwise = search("tides")
    assert all(agent.step().calls for _ in range(6))
    assert len(endpoint.requests) == 6 + 4 and not endpoint.invalid


@every_dialect
def test_a_repeat_that_gets_through_reaches_the_model_as_a_pointer(start, endpoint, dialect):
    agent = Researcher(start(repeated_searches="off"), dialect)
    agent.steps(endpoint, search("tides"), search("tides"), say("Done."))
    assert agent.ran == ["tides", "tides"]
    first, second = endpoint.requests[-1].results
    assert first.text == hits("tides") and 0 < len(second.text) < len(first.text) / 2


@every_dialect
def test_a_repeat_is_held_by_a_foldline_that_has_no_plan(start, endpoint, dialect, tmp_path):
    agent = Researcher(start(), dialect).steps(endpoint, search("tides"))
    agent.url = start(store=str(tmp_path / "other.db")).url
    endpoint.script(search("tides"), say("Done."))
    assert agent.step().text == "Done."


@every_dialect
def test_a_new_question_may_search_again(start, endpoint, dialect):
    agent = Researcher(start(), dialect).steps(endpoint, search("tides"), say("High at six."))
    agent.user("And now?").steps(endpoint, search("tides"))
    assert agent.ran == ["tides", "tides"]


def test_a_search_that_the_request_forces_is_not_held(start, endpoint):
    forced = {"type": "function", "function": {"name": "web_search"}}
    agent = Researcher(start(), tool_choice=forced)
    assert agent.steps(endpoint, search("tides"), search("tides")).ran == ["tides", "tides"]


@pytest.mark.parametrize(
    ("settings", "headers"), [({"shadow": True}, {}), ({}, {"x-foldline": "off"})]
)
def test_no_search_is_held_where_foldline_only_watches(start, endpoint, settings, headers):
    agent = Researcher(start(**settings), headers=headers)
    assert agent.steps(endpoint, search("tides"), search("tides")).ran == ["tides", "tides"]


@every_dialect
def test_a_call_that_no_guard_may_stop_streams_at_once(start, endpoint, dialect):
    gate = Gate(after="tides")
    endpoint.script(reply(calls=[*visits(1), search("tides")], gate=gate))
    with Researcher(start(), dialect, stream=True).open() as response:
        assert any("site-0" in line for line in response.iter_lines())
        gate.open()
