import subprocess
import sys

import pytest

from foldline.prices import listed_window, prices_of


@pytest.mark.parametrize("name", ["gpt-4o", "GPT-4o-2024-08-06", "openai/gpt-4o", "azure/gpt-4o"])
def test_a_model_is_found_under_the_names_that_agents_use(name):
    assert listed_window(name) == 128_000
    assert prices_of(name).input == pytest.approx(2.5e-6)


@pytest.mark.parametrize(
    "name",
    [
        "claude-sonnet-4-5",
        "anthropic/claude-sonnet-4.5",
        "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    ],
)
def test_cache_prices_are_read_at_the_lowest_tier(name):
    prices = prices_of(name)
    assert prices.input < 4e-6 < prices.output
    assert prices.cached == pytest.approx(prices.input * 0.1)
    assert prices.cache_write == pytest.approx(prices.input * 1.25)


def test_a_model_without_cache_prices_charges_its_input_price():
    prices = prices_of("gpt-4")
    assert prices.cached == prices.cache_write == prices.input


@pytest.mark.parametrize(
    "name", ["", "my-model", "deepseek-r1:8b", "\ud83d", "x/" * 100_000], ids=len
)
def test_an_unknown_or_local_model_has_no_listing(name):
    assert listed_window(name) is None
    assert prices_of(name) is None


def test_the_table_is_not_loaded_by_the_import():
    check = "import sys, foldline.prices; print('genai_prices' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "False\n"
