"""What each request parameter means for an added tool and for a hidden round."""

import pytest

from tests.agent import FORMS, Agent, every_dialect, every_wire
from tests.dialects.support import MARK, TOOLS, WINDOW, parse, read, recall, work
from tests.endpoint import reply
from tests.long_task import RECALL

GO = {"role": "user", "content": "Go."}
SCHEMA = {"type": "json_schema", "schema": {}}


def request_with(dialect, fields):
    body = {"input" if dialect == "responses" else "messages": [GO]}
    return parse(dialect, **body | {"tools": [FORMS[dialect].tool("read")]} | fields)


@pytest.mark.parametrize(
    ("dialect", "fields", "can_recall"),
    [
        ("chat", {"tool_choice": "required"}, True),
        ("chat", {"tool_choice": "none"}, False),
        ("chat", {"tool_choice": {"type": "function", "function": {"name": "read"}}}, False),
        ("chat", {"response_format": SCHEMA}, True),
        ("chat", {"response_format": SCHEMA, "tools": None}, False),
        ("responses", {"tool_choice": "required"}, True),
        ("responses", {"tool_choice": {"type": "allowed_tools", "tools": []}}, False),
        ("responses", {"text": {"verbosity": "low"}, "tools": []}, True),
        ("responses", {"text": {"format": SCHEMA}, "tools": []}, False),
        ("messages", {"tool_choice": {"type": "any"}}, True),
        ("messages", {"tool_choice": {"type": "none"}}, False),
        ("messages", {"tool_choice": {"type": "tool", "name": "read"}}, False),
        ("messages", {"output_config": {"format": SCHEMA}, "tools": []}, False),
        ("messages", {"compaction": {"type": "summarize"}}, False),
        ("messages", {"messages": [GO, {"role": "assistant", "content": "{"}]}, False),
    ],
)
def test_recall_is_unavailable_where_the_model_could_not_ask(dialect, fields, can_recall):
    assert request_with(dialect, fields).can_recall == can_recall


@pytest.mark.parametrize(
    ("dialect", "fields", "seconds"),
    [
        ("chat", {}, None),
        ("chat", {"prompt_cache_retention": "24h"}, 86_400),
        ("responses", {"prompt_cache_options": {"ttl": "30m"}}, 1800),
        ("messages", {}, None),
        ("messages", {"cache_control": MARK}, 300),
        ("messages", {"cache_control": MARK | {"ttl": "1h"}}, 3600),
    ],
)
def test_the_caches_lifetime_is_what_the_request_asks_for(dialect, fields, seconds):
    assert request_with(dialect, fields).cache_seconds == seconds


@pytest.mark.parametrize(
    "fields",
    [
        {"n": 2},
        {"audio": {"voice": "alloy"}},
        {"tools": None, "functions": [{"name": "read"}]},
        {"tools": [FORMS["chat"].tool(f"t{n}") for n in range(128)]},
    ],
    ids=["n", "audio", "functions", "full catalogue"],
)
def test_no_tool_is_added_where_no_round_could_follow(fields, endpoint, start):
    agent = Agent(start().url, tools=TOOLS)
    agent.fields |= fields
    agent.ask("Go.")
    assert RECALL not in endpoint.requests[0].raw.decode()


@every_dialect
def test_a_request_that_forbids_tools_keeps_the_catalogue_that_is_cached(dialect, endpoint, start):
    agent = Agent(start().url, dialect, tools=TOOLS)
    agent.ask("Go.")
    agent.fields["tool_choice"] = none = {"type": "none"} if dialect == "messages" else "none"
    agent.ask("Sum up.")
    first, second = endpoint.requests
    assert second.extends(first) and second.json["tool_choice"] == none


@every_dialect
def test_all_other_fields_reach_every_round_unchanged(dialect, endpoint, start):
    fields = {"seed": 2**70, "temperature": 0.1, "metadata": {"a": None}, "future": [{"b": [1.5]}]}
    endpoint.script(reply(calls=[recall()]))
    Agent(start().url, dialect, tools=TOOLS, **fields).ask("Go.")
    assert [{key: each.json[key] for key in fields} for each in endpoint.requests] == [fields] * 2


@every_dialect
@pytest.mark.parametrize("history", [7, {"a": 1}, [7], [{"role": "narrator", "content": "x"}]])
def test_a_history_of_the_wrong_shape_goes_through_as_it_came(dialect, history, endpoint, start):
    proxy = start()
    response = Agent(proxy.url, dialect, tools=TOOLS, input=history, messages=history).post()
    assert endpoint.requests[0].raw == response.request.content
    assert proxy.report(0).passed == "not_understood"


@every_dialect
def test_a_forced_call_may_be_a_recall_and_the_agent_still_gets_one(dialect, endpoint, start):
    choice = {"type": "any"} if dialect == "messages" else "required"
    endpoint.script(reply(calls=[recall()]), reply(calls=[read(1)]))
    answer = Agent(start().url, dialect, tools=TOOLS, tool_choice=choice).ask("Go.")
    assert [each.name for each in answer.calls] == ["read"]
    assert [each.json["tool_choice"] for each in endpoint.requests] == [choice] * 2


@every_wire
def test_a_recall_at_the_output_limit_stays_hidden_and_the_next_round_has_it_afresh(
    dialect, stream, endpoint, start
):
    name = "max_output_tokens" if dialect == "responses" else "max_tokens"
    endpoint.script(reply(calls=[recall()], cut_short=True))
    answer = Agent(start().url, dialect, stream=stream, tools=TOOLS, **{name: 20}).ask("Go.")
    assert answer.text == "ok" and RECALL not in answer.response.text
    assert [each.json[name] for each in endpoint.requests] == [20, 20]


@every_dialect
def test_a_retry_after_an_overflow_changes_nothing_but_the_history(dialect, endpoint, start):
    endpoint.window = WINDOW
    agent = Agent(start(window=100 * WINDOW, policy="explicit").url, dialect, tools=TOOLS)
    agent.fields |= {"seed": 1, "stop": ["END"], "parallel_tool_calls": False}
    work(agent, endpoint, 14)
    at = endpoint.requests.index(endpoint.overflows[0])
    refused, retried = (each.json for each in endpoint.requests[at : at + 2])
    changed = {name for name in refused | retried if refused.get(name) != retried.get(name)}
    assert changed - {"thinking"} == {"input" if dialect == "responses" else "messages"}


def test_the_window_holds_for_a_request_with_several_choices(endpoint, start):
    work(Agent(start(window=WINDOW).url, tools=TOOLS, n=2), endpoint, 14)
    assert endpoint.accepted == endpoint.requests and RECALL not in endpoint.requests[-1].tools
