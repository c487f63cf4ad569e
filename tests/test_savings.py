"""A fresh token costs 10 here, a cached one 1, one written to the cache 12, and output 50."""

import pytest
from pytest import approx

from foldline.engine.report import Report
from foldline.history import Usage
from foldline.prices import Prices
from foldline.savings import bills_for, cost_of
from foldline.session.plan import Trail
from tests.agent import Agent, every_dialect
from tests.endpoint import call, say

PRICES = Prices(input=10, cached=1, cache_write=12, output=50)


def bills(sizes, before, *usage, model="gpt-5", **facts):
    report = Report("chat", "tenant", model=model, before=Trail(*before), usage=[*usage], **facts)
    report.tokens_in, report.tokens_sent = sizes
    return bills_for(report, {"gpt-5": PRICES}.get)


def test_a_turn_that_is_left_alone_saves_nothing_even_if_the_cache_misses_its_end():
    assert bills((1100, 1100), (1000, 1000, True), Usage(1100, 896, 0, 7)).saved == 0


def test_what_was_folded_earlier_saves_only_the_cached_price():
    assert bills((5100, 1100), (5000, 1000, True), Usage(1100, 1000)).saved == 4000


def test_it_saves_the_full_price_where_nothing_is_cached():
    assert bills((5100, 1100), (5000, 1000), Usage(1100)).saved == 40_000
    assert bills((5100, 1100), (5000, 5000), Usage(1100), checkpoints=["pressure"]).saved == 40_000


def test_a_checkpoint_pays_for_the_cache_that_it_voids():
    found = bills((5100, 2000), (5000, 5000, True), Usage(2000), checkpoints=["pressure"])
    assert found == (20_000, 5000 + 1000) and found.saved < 0


def test_a_checkpoint_voids_nothing_once_the_cache_has_expired():
    facts = {"checkpoints": ["cold_cache"], "cache_expired": True}
    found = bills((5000, 2000), (4900, 4900, True), Usage(2000, 0, 2000), **facts)
    assert found == (2000 * 12, 5000 * 12)


def test_a_hidden_round_counts_against_foldline():
    rounds = Usage(1100, 1000, 0, 20), Usage(1400, 1100, 0, 5)
    found = bills((5100, 1400), (5000, 1000, True), *rounds)
    assert found == (2000 + 1000 + 4100 + 250, 6000 + 250)


def test_a_summary_counts_against_foldline_unless_its_model_is_free():
    own_calls = [("gpt-5", Usage(100)), ("local", Usage(100))]
    assert bills((10, 10), (0, 0), Usage(10), own_calls=own_calls).saved == -1000


@pytest.mark.parametrize(("source", "saved"), [("table", 1000), ("setting", 8000)])
def test_tokens_beyond_the_model_s_real_window_earn_nothing(source, saved):
    facts = {"window": 2100, "window_source": source}
    assert bills((9100, 1100), (9000, 1000, True), Usage(1100, 1000), **facts).saved == saved


def test_nothing_is_claimed_where_too_little_is_known():
    assert bills((5000, 1000), (0, 0), Usage(1000), checkpoints=["pressure"]).saved == 0
    assert bills((5000, 1000), (4000, 900)) == (0, 0)
    assert bills((5000, 1000), (4000, 900), Usage(output=3)).saved == 0
    assert bills((5000, 1000), (4000, 900), Usage(1000), model="local") is None


@every_dialect
@pytest.mark.parametrize("shadow", [False, True])
def test_the_estimate_is_near_the_bill_of_the_run_that_it_stands_for(
    dialect, shadow, endpoint, start
):
    def read_file(path):
        return "\n".join(f"line {n} of file {path} has nothing more to say" for n in range(50))

    def true_bill(url):
        endpoint.clear_cache()
        first = len(endpoint.requests)
        endpoint.script(*(call("read_file", path=str(n)) for n in range(40)), say("Done."))
        Agent(url, dialect, tools={"read_file": read_file}, model="gpt-5", key=url).run("Read.")
        usage = [Usage(r.tokens, r.cached, r.written) for r in endpoint.requests[first:]]
        return sum(cost_of(each, prompt_prices) for each in usage)

    prompt_prices = Prices(input=10, cached=1, cache_write=12, output=0)
    endpoint.window = 1_000_000
    settings = {"window": 8000, "policy": "budget_pressure"}
    proxy = start(**settings, shadow=shadow)
    seen = true_bill(proxy.url)
    unseen = true_bill(start(**settings).url if shadow else endpoint.url)
    assert any(proxy.report(turn).checkpoints for turn in range(41))
    turns = [bills_for(report, lambda _: prompt_prices) for report in proxy.reports]
    with_foldline, without = map(sum, zip(*turns, strict=True))
    print(dialect, shadow, seen, unseen, with_foldline, without)
    assert (without if shadow else with_foldline) == approx(seen)
    assert (with_foldline if shadow else without) == approx(unseen, rel=0.1)
