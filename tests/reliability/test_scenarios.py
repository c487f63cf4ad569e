"""Faults that users of such proxies have reported. Others are in tests/proxy and tests/dialects."""

import time

import pytest

from foldline.compact import Cause, Context
from foldline.history import count_tokens, reference
from tests.agent import Agent, Refused, every_dialect
from tests.endpoint import Call, call, refuse, reply, say
from tests.reliability.promises import recall_all
from tests.runs import RECALL, folds, page, recalled, refs_in, survey, surveyor

WINDOW = 5000
SCHEMA = {"type": "json_schema", "name": "answer", "schema": {}}
FORCES_JSON = {
    "chat": {"response_format": SCHEMA},
    "responses": {"text": {"format": SCHEMA}},
    "messages": {"output_config": {"format": SCHEMA}},
}


def ref_of(text):
    return reference(text.encode())


def use(agent, endpoint, *calls_and_results):
    calls, results = zip(*calls_and_results, strict=True)
    endpoint.script(reply(thinking="Next.", calls=calls))
    agent.ask()
    return agent.results(*results)


def next_request(agent, endpoint):
    agent.fork().ask()
    assert endpoint.invalid == []
    return endpoint.requests[-1]


@every_dialect
def test_where_tools_are_forbidden_the_plan_stands_and_only_the_window_folds_more(
    start, endpoint, dialect
):
    proxy = start(window=WINDOW)
    agent = survey(surveyor(proxy, dialect), endpoint, range(12))
    agent.headers["x-foldline-checkpoint"] = "1"
    agent.ask()
    del agent.headers["x-foldline-checkpoint"]
    agent.fields["tool_choice"] = none = {"type": "none"} if dialect == "messages" else "none"
    for number in range(13, 19):
        agent.ask(page(number, 25))
        request = endpoint.requests[-1]
        assert request.json["tool_choice"] == none and refs_in(request.text)
        assert proxy.report(number).checkpoints or request.extends(endpoint.requests[-2])
        assert set(proxy.report(number).checkpoints) <= {Cause.PRESSURE, Cause.OVERFLOW}


@every_dialect
def test_where_json_is_forced_nothing_is_folded_until_the_window_needs_it(start, endpoint, dialect):
    agent = Agent(start(window=WINDOW).url, dialect, **FORCES_JSON[dialect])
    for number in range(12):
        endpoint.script(say(page(number)))
        agent.ask(f"Plot {number}?")
        request = endpoint.requests[-1]
        assert FORCES_JSON[dialect].items() <= request.json.items() and not request.tools
        assert number > 5 or not refs_in(request.text)
    assert refs_in(request.text) and endpoint.overflows == []


@every_dialect
def test_an_old_reference_outlives_the_store_and_a_made_up_one_gets_a_final_miss(
    start, endpoint, tmp_path, dialect
):
    agent = survey(surveyor(start(window=WINDOW), dialect), endpoint, range(12))
    agent.url = start(window=WINDOW, store=str(tmp_path / "empty.db")).url
    refs = ref_of(page(1)), "fold:0123456789ab"
    endpoint.script(reply(calls=[call(RECALL, ref=ref) for ref in refs]))
    agent.ask()
    old, made_up = endpoint.requests[-1].results[-2:]
    assert recalled(old) == page(1) and "Asking again will not" in made_up.text


@every_dialect
def test_usage_stays_true_while_orders_fill_the_window(start, endpoint, dialect):
    agent = surveyor(start(window=WINDOW), dialect)
    with pytest.raises(Refused) as refused:
        for number in range(12):
            assert agent.ask(page(number)).prompt_tokens == endpoint.requests[-1].tokens
    assert agent.answers[-1].prompt_tokens > WINDOW * 0.8
    assert refused.value.status == 400 and endpoint.requests[-1].overflow


@every_dialect
def test_eight_parallel_calls_stay_or_go_together(start, endpoint, dialect):
    agent = surveyor(start(window=WINDOW), dialect)
    for group in range(8):
        uses = [(call("survey", group=group), page(8 * group + n, 12)) for n in range(8)]
        kept = next_request(use(agent, endpoint, *uses), endpoint).calls
        groups = [each.arguments["group"] for each in kept]
        assert {groups.count(each) for each in groups} == {8}
    assert len(groups) < 64


@pytest.mark.parametrize("dialect", ["chat", "responses"])  # Messages refuses a repeated id
def test_results_with_one_call_id_stay_separately_recallable(start, endpoint, dialect):
    agent = surveyor(start(window=WINDOW), dialect)
    for number in range(12):
        use(agent, endpoint, (Call("survey", {"plot": number}, "call_0"), page(number)))
    originals = {ref_of(page(number)): page(number) for number in range(3)}
    assert originals.items() <= recall_all(agent, endpoint, originals).items()
    last = next_request(agent, endpoint)
    assert (last.calls[-1].arguments, last.results[-1].text) == ({"plot": 11}, page(11))


@every_dialect
def test_no_visible_write_has_placeholder_arguments_to_imitate(start, endpoint, dialect):
    agent = surveyor(start(window=WINDOW), dialect, tools=["write_file"])
    for number in range(12):
        use(agent, endpoint, (call("write_file", path=number, content=page(number)), "Saved."))
    writes = [each.arguments for request in endpoint.requests for each in request.calls]
    assert all(write["content"] == page(write["path"]) for write in writes)
    assert len(endpoint.requests[-1].calls) < 11


@every_dialect
def test_a_file_that_was_folded_arrives_whole_when_it_is_read_again(start, endpoint, dialect):
    read = call("read_file", path="deeds.txt"), page(99)
    agent = use(surveyor(start(window=WINDOW), dialect), endpoint, read)
    survey(agent, endpoint, range(20))
    assert page(99) not in endpoint.requests[-1].text
    assert next_request(use(agent, endpoint, read), endpoint).results[-1].text == page(99)


@every_dialect
def test_a_fresh_read_is_exact_and_so_is_its_recall(start, endpoint, dialect):
    source = "".join(f"\t{line} \t{line}\r\n" for line in page(99, 300).splitlines())
    agent = surveyor(start(window=20_000), dialect)
    use(agent, endpoint, (call("read_file", path="estate.c"), source))
    assert next_request(agent, endpoint).results[-1].text == source
    survey(agent, endpoint, range(8), lines=250)
    assert source not in endpoint.requests[-1].text
    assert recall_all(agent, endpoint, [ref_of(source)])[ref_of(source)] == source


@every_dialect
def test_only_a_true_repeat_of_a_successful_search_is_held(start, endpoint, dialect):
    agent = surveyor(start(), dialect, tools=["web_search"])
    searches = [{"site": "a.test"}, {"site": "b.test"}, {"page": 2}, {}, {}]
    for others, result in zip(searches, ["1", "2", "3", "Error: timed out", "5"], strict=True):
        use(agent, endpoint, (call("web_search", query="tides", **others), result))
    assert len(agent.calls) == len(endpoint.requests) == 5
    endpoint.script(call("web_search", query="tides"))
    assert agent.ask().calls == []


@every_dialect
def test_a_skill_and_a_rule_beside_a_result_stay_word_for_word(start, endpoint, dialect):
    skill, rule = f"Follow these steps.\n{page(99, 30)}", "Never touch the north field."
    agent = use(
        surveyor(start(window=WINDOW), dialect), endpoint, (call("Skill", skill="a"), skill)
    )
    survey(survey(agent, endpoint, [0]).user(rule), endpoint, range(1, 13))
    assert folds(endpoint.requests)
    assert all(skill in each.text and rule in each.orders for each in endpoint.requests[2:])


@every_dialect
def test_a_large_inline_image_costs_what_an_image_does_and_arrives_intact(start, endpoint, dialect):
    data = "iVBORw0K" * 500_000
    url = f"data:image/png;base64,{data}"
    image = {
        "chat": {"type": "image_url", "image_url": {"url": url}},
        "responses": {"type": "input_image", "image_url": url},
        "messages": {"type": "image", "source": {"type": "base64", "data": data}},
    }[dialect]
    proxy = start(window=WINDOW)
    agent = survey(surveyor(proxy, dialect), endpoint, [0])
    agent.history.append({"role": "user", "content": [image]})
    assert data.encode() in next_request(agent, endpoint).raw
    assert proxy.report(1).tokens_in < WINDOW and proxy.report(1).checkpoints == []


@every_dialect
def test_a_special_token_is_text_like_any_other(start, endpoint, dialect):
    agent = surveyor(start(window=WINDOW), dialect)
    for number in range(12):
        use(agent, endpoint, (call("survey", plot=number), f"<|endoftext|>{page(number)}"))
    assert folds(endpoint.requests) and endpoint.overflows == []
    assert endpoint.requests[-1].results[-1].text.startswith("<|endoftext|>")


@every_dialect
def test_no_status_is_sent_before_a_slow_endpoint_has_given_its_own(start, endpoint, dialect):
    interval = 0.01
    slow_down = refuse(429, {"error": "Slow down."}, {"retry-after": "7"})
    endpoint.script(lambda _: time.sleep(10 * interval) or slow_down)
    response = surveyor(start(keep_alive_seconds=interval), dialect, stream=True).post()
    assert (response.status_code, response.headers["retry-after"]) == (429, "7")


def fold_by_the_last_report_alone(context, _):
    return Cause.PRESSURE if context.state.reported > 0.8 * context.budget.window else None


@every_dialect
@pytest.mark.parametrize("projects", [True, False], ids=["projected", "by the last report"])
def test_one_large_turn_from_just_under_the_trigger_overflows_unless_it_is_projected(
    start, endpoint, monkeypatch, dialect, projects
):
    """At a tenth of the scale on which agents died: 207,803 then 264,743 tokens, of 262,144."""
    window, last_good, next_one, undercount = 26_214, 20_780, 26_474, 1.14
    if not projects:
        monkeypatch.setattr(Context, "due", fold_by_the_last_report_alone)
        monkeypatch.setattr(Context, "fits", True)
    endpoint.chars_per_token = len(page(0, 400)) / count_tokens(page(0, 400)) / undercount
    agent = surveyor(start(window=window, policy="budget_pressure"), dialect)

    def grow_to(tokens):
        endpoint.script(call("read_file", path=f"{tokens}.txt"))
        missing = tokens - agent.ask().prompt_tokens
        agent.results(page(tokens, 600)[: int(missing * endpoint.chars_per_token)])

    for size in (5000, 10_000, 15_000, last_good - 200, next_one):
        grow_to(size)
    assert 0.78 < endpoint.requests[-1].tokens / window < 0.8 and not folds(endpoint.requests)
    agent.ask()
    assert len(endpoint.overflows) == (0 if projects else 1)
