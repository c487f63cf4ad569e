"""When a checkpoint is taken."""

from itertools import pairwise

import pytest

from foldline.compact import Cause, Policy, Signals
from tests.compact.runs import checkpoints, commands, context, lines, step, turns, user, work

WINDOW = 100_000


def first_due(history, signals=None, **settings):
    """The cause of the first checkpoint of this run, and the size at which it comes."""
    for end in range(1, len(history) + 1, 2):
        now = context(history[:end], WINDOW, **settings)
        if cause := now.due(signals or Signals()):
            return cause, now.counted
    return None, now.counted


def test_budget_pressure_folds_at_four_fifths_of_the_window_down_to_under_three_fifths():
    sent = turns([user(), *work(60)], 20_000, policy=Policy.BUDGET_PRESSURE)
    drops = [(a.counted, b.counted) for a, b in pairwise(sent) if b.counted < a.counted]
    assert drops and all(15_000 < before <= 16_000 and after < 12_000 for before, after in drops)


def test_explicit_folds_only_when_asked():
    history = [user(), *work(150)]
    assert first_due(history, policy=Policy.EXPLICIT)[0] is None
    assert context(history, policy=Policy.EXPLICIT).due(Signals(requested=True)) is Cause.REQUESTED


def test_adaptive_folds_long_before_the_window_once_that_saves_money():
    cause, size = first_due([user(), *work(150)])
    assert cause is Cause.SAVING and size < WINDOW / 3


def test_a_premium_on_cache_writes_puts_the_checkpoint_off_and_a_cold_cache_brings_it_on():
    history = [user(), *work(150)]
    cold = first_due(history, Signals(cache_is_cold=True))
    assert cold[0] is Cause.COLD_CACHE
    assert cold[1] < first_due(history)[1] < first_due(history, Signals(write_price=1.25))[1]


def test_a_short_run_is_never_folded():
    assert not checkpoints(turns([user(), *work(10)], WINDOW))


@pytest.mark.parametrize(
    ("again", "cause"), [([0] * 3, Cause.REPETITION), (range(30, 36), Cause.STALL)]
)
def test_a_run_that_brings_no_news_is_folded_for_that_reason(again, cause):
    steps = [step("bash", lines(f"job{n}", 40), command=f"run job{n}") for n in range(40)]
    history = [user(), *(item for n in (*range(40), *again) for item in steps[n])]
    assert context(history, WINDOW).due(Signals()) is cause


def test_a_window_that_instructions_and_tools_mostly_fill_is_not_refolded_every_turn():
    sent = list(turns([user(), *work(60, size=10)], 20_000, fixed=16_500))
    assert max(each.counted for each in sent) <= 20_000 and 0 < len(checkpoints(sent)) <= 6


def test_without_tools_observations_are_folded_only_to_hold_the_window():
    history = [user(), *commands(60)]
    *_, last = turns(history, WINDOW, has_tools=False)
    assert {item.text for item in history[::2]} <= {item.text for item in last.items}
