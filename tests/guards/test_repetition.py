"""The same call with the same result, again and again."""

from itertools import count

import pytest

from tests.agent import every_dialect, every_wire
from tests.endpoint import call, reply, say
from tests.guards.research import Researcher, reported
from tests.runs import folds

CHECK = call("check")


def checker(proxy, dialect="chat", check=lambda: "2 tests fail.", **options):
    return Researcher(proxy, dialect, tools={"check": check}, **options)


def hinted(endpoint):
    results = enumerate(endpoint.requests[-1].results, 1)
    return [number for number, result in results if "times running" in result.text]


@every_wire
def test_every_third_repetition_gets_a_hint_inside_its_result(start, endpoint, dialect, stream):
    proxy = start(policy="budget_pressure")
    checker(proxy, dialect, stream=stream).steps(endpoint, *[CHECK] * 7, say("Done."))
    assert hinted(endpoint) == [3, 6]
    assert endpoint.requests[3].results[-1].text.startswith("2 tests fail.")
    assert folds(endpoint.requests) == 0
    assert reported(proxy, "repetition_hints", turns=8) == 2


def test_a_hint_survives_the_checkpoint_that_repetition_causes(start, endpoint):
    agent = checker(start(), check=lambda: "The same failure.\n" * 600)
    agent.steps(endpoint, CHECK, CHECK, CHECK, say("Done."))
    assert "3 times running" in endpoint.requests[-1].results[-1].text


def test_a_result_that_changes_is_no_repetition(start, endpoint):
    left = count()
    checker(start(), check=lambda: f"{next(left)} done").steps(endpoint, *[CHECK] * 4, say("Done."))
    assert not hinted(endpoint)


def test_another_call_in_between_is_no_repetition(start, endpoint):
    checker(start()).steps(endpoint, CHECK, CHECK, call("visit", url="a"), CHECK, say("Done."))
    assert not hinted(endpoint)


@every_dialect
def test_a_reminder_in_between_does_not_hide_a_repetition(start, endpoint, dialect):
    agent = checker(start(), dialect)
    for _ in range(3):
        agent.steps(endpoint, CHECK).user("Mind your budget.")
    agent.ask()
    assert hinted(endpoint) == [3]


def test_hints_can_be_switched_off(start, endpoint):
    proxy = start(repetition_hints=False)
    checker(proxy).steps(endpoint, CHECK, CHECK, CHECK, say("Done."))
    assert not hinted(endpoint) and not proxy.report(3).events["repetition_hints"]


def test_no_run_is_stopped_unless_that_is_asked_for(start, endpoint):
    assert len(checker(start()).steps(endpoint, *[CHECK] * 35).calls) == 35


@every_wire
def test_a_run_that_loops_is_stopped_and_can_be_taken_up_again(start, endpoint, dialect, stream):
    proxy = start(stop_after_repeats=4)
    agent = checker(proxy, dialect, stream=stream)
    endpoint.otherwise = reply("Once more.", thinking="Hm.", calls=[CHECK])
    answer = agent.run()
    assert answer.text.startswith("Once more.\n\nfoldline stopped this run")
    assert answer.finish in ("stop", "completed", "end_turn") and len(agent.calls) == 4
    assert reported(proxy, "runs_stopped", turns=5) == 1
    assert agent.step("Try once more.").calls


@pytest.mark.parametrize("stream", [False, True])
def test_a_model_that_moves_on_at_the_last_moment_is_not_stopped(start, endpoint, stream):
    agent = checker(start(stop_after_repeats=2), stream=stream)
    assert len(agent.steps(endpoint, CHECK, CHECK, call("visit", url="a")).calls) == 3
