import re
import subprocess
import sys

from pytest import approx

from foldline.history import count_tokens
from tests.agent import CLIENT, Agent, every_wire
from tests.endpoint import Endpoint, call, refuse, reply
from tests.redis_server import RedisServer, wait_until

LONG = "\n".join(f"line {number} of a very long output" for number in range(3000))
SIZES = ("x-foldline-tokens-in", "x-foldline-tokens-sent")


def series_of(proxy):
    return re.findall(r"^(foldline_.*) \S+$", CLIENT.get(f"{proxy.origin}/metrics").text, re.M)


def with_a_long_result(proxy, endpoint, *replies, **options):
    endpoint.script(call("run"), *replies)
    agent = Agent(proxy.url, tools={"run": lambda: LONG}, **options)
    agent.step("Run it.")
    return agent


@every_wire
def test_response_headers_give_the_request_s_sizes(dialect, stream, endpoint, start):
    proxy = start()
    answer = with_a_long_result(proxy, endpoint, dialect=dialect, stream=stream).ask()
    asked, sent = (int(answer.response.headers[name]) for name in SIZES)
    assert (asked, sent) == (proxy.report(1).tokens_in, proxy.report(1).tokens_sent)
    assert asked > 4 * sent and sent == approx(count_tokens(endpoint.requests[-1].text), rel=0.2)


def test_a_request_that_only_passes_through_has_no_sizes(start):
    response = Agent(start().url, headers={"x-foldline": "off"}).ask("Hi.").response
    assert not any(name in response.headers for name in SIZES)


def test_no_request_makes_a_new_series(endpoint, start):
    proxy = start()
    at_first = series_of(proxy)
    options = {"model": 'a"b', "headers": {"x-foldline-session": "mine"}}
    with_a_long_result(proxy, endpoint, call("foldline_recall"), **options).run()
    endpoint.script(refuse(599))
    Agent(proxy.url).user("Hi.").post()
    CLIENT.post(f"{proxy.url}/chat/completions", content=b"{")
    CLIENT.get(f"{proxy.url}/elsewhere")
    proxy.report(4)
    assert series_of(proxy) == at_first
    assert proxy.metric("foldline_requests_total", status="5xx") == 1
    assert proxy.metric("foldline_passed_through_total") == 2
    assert proxy.metric("foldline_recall_misses_total") == 1
    assert proxy.metric("foldline_unpriced_turns_total") == 2


def test_tokens_and_dollars_count_hidden_rounds_and_the_saving_can_be_negative(endpoint, start):
    proxy = start()
    endpoint.script(call("foldline_recall", search="tides"))
    Agent(proxy.url, tools=["run"], model="gpt-5").ask("Hi.")
    proxy.report(0)
    first, second = endpoint.requests
    assert proxy.metric("foldline_turns_total") == proxy.metric("foldline_recalls_total") == 1
    assert proxy.metric("foldline_tokens_billed_total") == first.tokens + second.tokens
    assert proxy.metric("foldline_tokens_cached_total") == second.cached > 0
    paid, plain = (proxy.metric("foldline_cost_dollars_total", bill=b) for b in ("with", "without"))
    assert proxy.metric("foldline_saved_dollars", mode="live") == approx(plain - paid)
    assert 0 < plain < paid


def test_a_shortened_result_counts_once_whichever_replica_resends_it(endpoint, start):
    one, other = start(), start()
    agent = with_a_long_result(one, endpoint)
    agent.ask()
    agent.ask("Again.")
    agent.url = other.url
    agent.ask("And again.")
    one.report(2), other.report(0)
    assert [proxy.metric("foldline_bounded_total") for proxy in (one, other)] == [1, 0]


def test_an_overflow_is_recovered_only_if_the_turn_gets_its_reply(endpoint, start):
    endpoint.window = 2000
    proxy = start()
    with_a_long_result(proxy, endpoint).ask()
    proxy.report(1)
    recovered = proxy.metric("foldline_overflows_recovered_total")
    assert recovered == len(endpoint.overflows) > 0
    assert Agent(proxy.url).user(LONG).post().is_error
    proxy.report(2)
    assert proxy.metric("foldline_overflows_recovered_total") == recovered
    assert proxy.metric("foldline_budget_errors_total") == 1


def test_a_summary_is_in_the_bill(endpoint, start):
    with Endpoint() as writer:
        writer.otherwise = reply("It ran.", prompt_tokens=1_000_000)
        proxy = start(summary_model="gpt-5", summary_upstream=writer.url)
        endpoint.script(*(call("run", part=n) for n in range(40)))
        tools = {"run": lambda part: LONG[part * 1000 :][:1000]}
        agent = Agent(proxy.url, tools=tools, model="gpt-5")
        agent.run("Run it.")
        agent.headers["x-foldline-checkpoint"] = "yes"
        agent.ask("Go on.")
        proxy.report(41)
        assert writer.requests and proxy.metric("foldline_saved_dollars") < -1


def test_the_store_s_health_shows_without_any_traffic(start, tmp_path):
    with RedisServer(tmp_path) as redis:
        proxy = start(store=redis.url)
        wait_until(lambda: proxy.metric("foldline_store_up") == 1)
    assert proxy.metric("foldline_store_up") == 0 < proxy.metric("foldline_store_failures_total")


def test_prices_are_not_loaded_until_a_scrape_wants_them():
    script = """if True:
        import sys
        from foldline.engine.report import Report
        from foldline.history import Usage
        from foldline.server.metrics import Metrics
        metrics = Metrics()
        sizes = {"tokens_in": 9, "tokens_sent": 9, "usage": [Usage(9)]}
        metrics.observe(Report("chat", "", model="gpt-5", **sizes))
        assert "genai_prices" not in sys.modules
        assert b'bill="with",mode="live"} 0.0\\n' not in metrics.exposition(store_is_up=True)
    """
    subprocess.run([sys.executable, "-c", script], check=True)
