"""What the agent is still following survives every fold."""

from tests.endpoint import call, say
from tests.guards.research import Researcher, hits, some_wires, visits

RULES = hits("how we work here", 15)


def after_several_folds(start, endpoint, dialect, stream, tool, *replies, **settings):
    proxy = start(window=6000, **settings)
    agent = Researcher(proxy, dialect, stream=stream, tools=tool)
    agent.steps(endpoint, *visits(2), *replies, *visits(24, start=2), say("Done."))
    assert sum(len(report.checkpoints) for report in proxy.reports) >= 2
    return endpoint.requests[-1]


@some_wires
def test_the_newest_to_do_list_survives_every_fold(start, endpoint, dialect, stream):
    lists = [
        call("TodoWrite", todos=[f"{word} task {n}" for n in range(5)]) for word in ("old", "new")
    ]
    tool = {"TodoWrite": lambda todos: "Saved."}
    last = after_several_folds(start, endpoint, dialect, stream, tool, *lists)
    kept = [each.arguments for each in last.calls if each.name == "TodoWrite"]
    assert kept == [lists[1].calls[0].arguments]


@some_wires
def test_instructions_that_a_tool_loaded_survive_every_fold(start, endpoint, dialect, stream):
    tools = {"Skill": lambda skill: hits(skill), "Read": lambda file_path: RULES}
    loads = call("Skill", skill="release"), call("Read", file_path="/repo/AGENTS.md")
    last = after_several_folds(start, endpoint, dialect, stream, tools, *loads)
    assert {hits("release"), RULES} <= {result.text for result in last.results}


@some_wires
def test_a_user_can_pin_a_tool_by_a_pattern(start, endpoint, dialect, stream):
    tool, asked = {"get_policy": lambda: RULES}, call("get_policy")
    last = after_several_folds(
        start, endpoint, dialect, stream, tool, asked, pinned_tools=["get_*"]
    )
    assert RULES in [result.text for result in last.results]
