import re

import pytest

from foldline.engine.desk import MOST_ROUNDS
from foldline.history import Item, Role
from tests.agent import Agent, Refused, every_dialect, every_wire
from tests.endpoint import Call, Gate, call, refuse, reply, say
from tests.runs import RECALL, page, recalled, refs_in, survey, surveyor


def ref_of(text):
    return Item(Role.RESULT, text).ref


def recall_page(number):
    return Call(RECALL, {"ref": ref_of(page(number))})


@every_wire
def test_a_folded_result_is_recalled_exactly_and_the_agent_sees_no_trace(
    start, endpoint, dialect, stream
):
    agent = survey(surveyor(start(window=6000), dialect, stream=stream), endpoint, range(20))
    endpoint.script(reply("Let me look. ", thinking="Hm.", calls=[recall_page(1)], chunk=7))
    endpoint.script(reply("Found it.", thinking="Ah."))
    answer = agent.ask()
    asked, answered = endpoint.requests[-2:]
    assert page(1) not in asked.text
    assert recalled(answered.results[-1]) == page(1)
    assert (answer.text, answer.calls) == ("Let me look. Found it.", [])
    assert RECALL not in answer.response.text
    assert endpoint.invalid == endpoint.overflows == []


@every_wire
def test_the_agent_reads_the_last_rounds_usage_and_the_report_has_every_round(
    start, endpoint, dialect, stream
):
    proxy = start()
    agent = survey(surveyor(proxy, dialect, stream=stream), endpoint, [0])
    endpoint.script(reply(calls=[recall_page(0)]), say("Done."))
    assert agent.ask().prompt_tokens == endpoint.requests[-1].tokens
    assert [u.prompt for u in proxy.report(1).usage] == [r.tokens for r in endpoint.requests[-2:]]


@every_wire
def test_a_hidden_round_takes_its_place_again_after_a_restart(start, endpoint, dialect, stream):
    first = start()
    agent = survey(surveyor(first, dialect, stream=stream), endpoint, [0])
    endpoint.script(reply(thinking="Hm.", calls=[recall_page(0)]))
    endpoint.script(reply(thinking="Ah.", calls=[Call("survey", {"plot": 1})]))
    agent.ask()
    agent.results(page(1))
    first.stop()
    agent.url = start().url
    agent.ask()
    assert endpoint.requests[-1].extends(endpoint.requests[-2])
    assert endpoint.invalid == []


@every_wire
@pytest.mark.parametrize("place", [0, 1, 2])
def test_in_a_mixed_reply_the_agent_gets_only_its_own_calls(
    start, endpoint, dialect, stream, place
):
    agent = survey(surveyor(start(), dialect, stream=stream), endpoint, [0])
    calls = [Call("survey", {"plot": 1}), Call("survey", {"plot": 2})]
    calls.insert(place, recall_page(0))
    endpoint.script(reply(thinking="Both.", calls=calls))
    assert [each.arguments for each in agent.ask().calls] == [{"plot": 1}, {"plot": 2}]
    agent.results("one", "two")
    agent.ask()
    results = endpoint.requests[-1].results[1:]
    assert recalled(results.pop(place)) == page(0)
    assert [result.text for result in results] == ["one", "two"]
    assert endpoint.invalid == []


@every_dialect
def test_text_streams_before_the_reply_has_ended(start, endpoint, dialect):
    gate = Gate(after="Hello")
    endpoint.script(say("Hello there, world", gate=gate))
    with surveyor(start(), dialect, stream=True).open() as response:
        assert any("Hello" in line for line in response.iter_lines() if not gate.opened.is_set())
        gate.open()


@every_dialect
def test_real_events_keep_the_stream_alive_during_a_hidden_round(start, endpoint, dialect):
    agent = survey(surveyor(start(keep_alive_seconds=0.02), dialect, stream=True), endpoint, [0])
    gate = Gate()
    endpoint.script(reply(calls=[recall_page(0)]), say("Done.", gate=gate))
    with agent.open() as response:
        events = (line for line in response.iter_lines() if line.startswith("data:"))
        assert len([next(events) for _ in range(5)]) == 5
        gate.open()
        assert any("Done." in line for line in events)


def test_pages_join_back_to_a_large_original_with_tabs_and_crlf(start, endpoint):
    original = "".join(f"\t{line}\r\n" for line in page(0, 900).splitlines()) + "x" * 3000
    agent = surveyor(start())
    endpoint.script(call("survey"))
    agent.ask()
    agent.results(original)
    pages = []

    def read_on(request):
        if request.calls[-1].name != RECALL:
            return call(RECALL, ref=refs_in(request.results[-1].text)[0])
        pages.append(recalled(request.results[-1]))
        more = re.search(r"goes on at line (\d+)", request.results[-1].text)
        return call(RECALL, ref=ref_of(original), line=more[1]) if more else say("Read.")

    endpoint.otherwise = read_on
    assert agent.ask().text == "Read."
    assert len(pages) > 1 and "".join(pages) == original


def test_a_search_gives_the_reference_and_line_to_read_on_from(start, endpoint):
    agent = surveyor(start(window=6000))
    text = page(90, 7) + "The Gate Code is 7741.\n" + page(91, 7)
    endpoint.script(call("survey"))
    agent.ask()
    agent.results(text)
    survey(agent, endpoint, range(20))
    endpoint.script(
        call(RECALL, search="gate code"), call(RECALL, ref=ref_of(text), line=8, count=1)
    )
    agent.ask()
    found, read = endpoint.requests[-1].results[-2:]
    assert f"{ref_of(text)}:8: The Gate Code is 7741." in found.text
    assert recalled(read) == "The Gate Code is 7741.\n"


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"ref": "fold:0123456789ab"}, "Asking again will not"),
        ({"ref": "nonsense"}, "Give a"),
        ({"ref": "fold:0123456789ab", "line": [1]}, "whole numbers"),
        ({"search": "x" * 600}, "at most"),
        ('{"ref": ', "Give a"),
    ],
)
def test_a_recall_that_cannot_be_answered_is_told_why(start, endpoint, arguments, told):
    proxy = start()
    endpoint.script(reply(calls=[Call(RECALL, arguments)]), say("Never mind."))
    assert surveyor(proxy).ask().text == "Never mind."
    assert told in endpoint.requests[-1].results[-1].text
    assert proxy.report(0).events["recall_misses"] == 1


@every_wire
def test_a_model_that_only_recalls_is_asked_once_more_without_the_tool(
    start, endpoint, dialect, stream
):
    endpoint.otherwise = lambda r: (
        call(RECALL, search="gate") if RECALL in r.tools else say("Fine.")
    )
    assert surveyor(start(), dialect, stream=stream).ask().text == "Fine."
    assert len(endpoint.accepted) == MOST_ROUNDS + 2
    assert "last answer" in endpoint.accepted[MOST_ROUNDS].results[-1].text


@every_wire
def test_a_model_that_recalls_even_without_the_tool_still_ends_its_turn(
    start, endpoint, dialect, stream
):
    endpoint.otherwise = call(RECALL, search="gate")
    answer = surveyor(start(), dialect, stream=stream).ask()
    assert answer.text and not answer.calls
    assert answer.finish in ("stop", "completed", "end_turn")


@every_wire
def test_a_refusal_in_a_hidden_round_keeps_its_status_if_nothing_was_sent_yet(
    start, endpoint, dialect, stream
):
    slow_down = refuse(429, {"error": {"message": "Slow down."}}, {"retry-after": "7"})
    endpoint.script(call(RECALL, search="gate"), slow_down)
    with pytest.raises(Refused, match="Slow down") as refused:
        surveyor(start(), dialect, stream=stream).ask()
    assert (refused.value.status, refused.value.response.headers["retry-after"]) == (429, "7")


@every_dialect
def test_a_refusal_after_text_has_streamed_arrives_as_an_error_event(start, endpoint, dialect):
    endpoint.script(reply("Looking.", calls=[Call(RECALL, {"search": "gate"})]))
    endpoint.script(refuse(429, {"error": {"message": "Slow down."}}))
    with pytest.raises(Refused, match="Slow down") as refused:
        surveyor(start(), dialect, stream=True).ask()
    assert refused.value.status == 200


def test_a_reference_outlives_the_agents_own_compaction_but_only_for_its_key(start, endpoint):
    first = start(window=6000)
    survey(surveyor(first, key="sk-a"), endpoint, range(20)).ask()
    first.stop()
    second = start()
    for key, expected in (("sk-a", True), ("sk-b", False)):
        endpoint.script(reply(calls=[recall_page(1), Call(RECALL, {"search": page(1)[:50]})]))
        surveyor(second, key=key).ask()
        by_ref, by_search = endpoint.requests[-1].results
        assert (recalled(by_ref) == page(1)) is expected
        assert "nothing in this conversation" in by_search.text


def test_an_agent_with_a_tool_of_the_same_name_keeps_it(start, endpoint):
    endpoint.script(call(RECALL, search="gate"))
    assert [each.name for each in surveyor(start(), tools=[RECALL]).ask().calls] == [RECALL]
    assert endpoint.requests[0].tools == [RECALL]


def without_tools(proxy, endpoint, dialect, stream, turns):
    agent = Agent(proxy.url, dialect, stream=stream)
    agent.user("Survey the estate.")
    for number in range(turns):
        endpoint.script(say(f"```bash\nsurvey {number}\n```"))
        agent.ask()
        agent.user(page(number))
    return agent


@every_wire
def test_a_model_without_tools_recalls_in_plain_text_that_the_agent_never_sees(
    start, endpoint, dialect, stream
):
    agent = without_tools(start(window=6000), endpoint, dialect, stream, 20)
    endpoint.script(say(f'`{RECALL} {{"ref": "{ref_of(page(1))}"}}`', chunk=5), say("Got it."))
    assert agent.ask().text == "Got it."
    asked, answered = endpoint.requests[-2:]
    assert RECALL in asked.text and page(1) not in asked.text
    assert answered.orders[-1].endswith(page(1))
    assert not answered.tools and endpoint.overflows == endpoint.invalid == []


@every_wire
def test_a_reply_that_only_begins_like_a_recall_reaches_the_agent(start, endpoint, dialect, stream):
    agent = without_tools(start(window=6000), endpoint, dialect, stream, 20)
    for text in ("fold the map", "foldline", " `ls` next"):
        endpoint.script(say(text))
        assert agent.ask().text == text
        agent.user("Go on.")


def test_nothing_is_added_for_an_agent_without_tools_before_the_first_fold(start, endpoint):
    agent = without_tools(start(window=60_000), endpoint, "chat", False, 5)
    agent.post()
    assert endpoint.requests[-1].json == agent.body()
