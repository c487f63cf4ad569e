import json

import pytest

from foldline.history import Item, Role
from foldline.replay.cache import PrefixCache
from tests.agent import Agent, every_dialect
from tests.endpoint import Call, reply
from tests.replay.conftest import figures, replay
from tests.replay.samples import FORMS, body, conversation, lines
from tests.runs import page


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_replayed_turn_by_turn_and_holds_the_window(save, form):
    run = figures(save(FORMS[form]()), "--window", 4000)
    assert (run["turns"], run["failed"], run["passed_through"]) == (13, 0, 0)
    assert run["peak"]["with"] <= 4000 < run["peak"]["without"]
    assert run["overflows_avoided"] == sum(size > 4000 for size in run["context"]["without"])
    assert run["checkpoints"] and run["tokens"]["with"] == sum(run["context"]["with"])


@every_dialect
def test_a_body_and_the_log_of_its_requests_give_the_same_figures(save, dialect):
    whole = figures(save(FORMS[f"{dialect}-body"]()), "--window", 4000)
    logged = figures(save(FORMS[f"{dialect}-requests"]()), "--window", 4000)
    assert whole["context"] == logged["context"]


def test_replay_sends_what_the_server_sends(save, start, endpoint):
    proxy, messages = start(window=4000), conversation()
    endpoint.window = None
    for end in range(1, len(messages), 2):
        calls = [Call(**c["function"], id=c["id"]) for c in messages[end].get("tool_calls", ())]
        # With no usage reported, the server goes by its own count, as replay's endpoint does.
        endpoint.script(reply(text=messages[end]["content"], calls=calls, prompt_tokens=0))
        Agent(proxy.url, tools=["survey"], history=messages[:end]).ask()
    served = [proxy.report(turn).tokens_sent for turn in range(13)]
    replayed = figures(save(json.dumps(body())), "--window", 4000)["context"]["with"]
    assert replayed == pytest.approx(served, abs=10)


def test_a_body_that_waits_for_its_reply_is_the_last_turn(save):
    assert figures(save(json.dumps(body(messages=conversation(3)[:-1]))))["turns"] == 4


def test_bodies_that_do_not_go_on_from_each_other_are_each_a_conversation(save):
    other = [{"role": "user", "content": "Another task."}, *conversation(2)[1:]]
    assert figures(save(lines([body(), body(messages=other)])))["turns"] == 13 + 3


def test_a_turn_that_cannot_fit_fails_and_is_billed_on_neither_side(save):
    messages = [*conversation(1), {"role": "user", "content": page(0, 400)}]
    run = figures(save(json.dumps(body(messages=messages))), "--window", 2000)
    assert (run["turns"], run["failed"], run["overflows_avoided"]) == (3, 1, 0)
    assert run["tokens"]["without"] == sum(run["context"]["without"][:2])
    assert "did not fit even when folded" in replay("run.json", "--window", 2000).stdout


def test_a_listed_model_brings_its_window_and_prices(save):
    run = figures(save(json.dumps(body(model="gpt-4o"))))
    assert run["window"] == 128_000 and 0 < run["dollars"]["without"] < 0.1
    unlisted = figures(save(json.dumps(body())))
    assert unlisted["window"] is unlisted["dollars"] is None


def test_settings_apply_but_nothing_is_stored_or_sent(save, tmp_path, endpoint):
    settings = f"""
        window = 4000
        shadow = true
        store = "kept.db"
        upstream = "{endpoint.url}"
        summary_upstream = "{endpoint.url}"
        summary_model = "small"
    """
    run = figures(save(FORMS["chat-body"]()), "--config", save(settings, "own.toml"))
    assert run["checkpoints"] and run["peak"]["with"] <= 4000
    assert endpoint.requests == endpoint.others == []
    assert {path.name for path in tmp_path.iterdir()} == {"run.json", "own.toml"}


def test_the_cache_serves_the_longest_start_of_any_earlier_prompt():
    first, second, third = (Item(Role.USER, page(number, 100)) for number in range(3))
    grown = Item(Role.USER, second.text + "and more")
    cache = PrefixCache()
    assert cache.admit([first, second]).cached == 0
    assert cache.admit([first, third]).cached == pytest.approx(first.tokens, abs=128)
    both = pytest.approx(first.tokens + second.tokens, abs=132)
    assert cache.admit([first, second, third]).cached == both
    assert cache.admit([first, grown]).cached == both
    assert cache.admit([third, first]).cached == 0
