"""What holds on every turn of every run, checked on generated ones."""

import random
from dataclasses import replace
from itertools import pairwise

import pytest

from foldline.compact import Policy
from foldline.history import Role, settled_length, steps_of
from tests.compact.runs import call, commands, lines, reachable, result, said, step, turns, user

WINDOW = 6000


def random_step(rng, n):
    text = lines(f"text{rng.randrange(12)}", rng.choice([1, 5, 30, 120, 600]))
    match rng.randrange(11):
        case 0:
            return [said(lines(f"answer{n}", rng.choice([1, 40]))), user(f"Now do part {n}.")]
        case 1:
            calls = tuple(call("read", path=f"src/{n}_{k}.py") for k in range(4))
            return [said("", calls=calls), *(result(lines(f"f{n}_{k}", 30)) for k in range(4))]
        case 2:
            return step(
                "write", "Done.", path=f"{n}.py", content=lines(f"w{n}", rng.choice([9, 500]))
            )
        case 3:
            thought = said("", reasoning=lines(f"thought{n}", 5), rigid=True, hidden_tokens=90)
            return [
                thought,
                said("Looking."),
                replace(step("bash", "")[0], rigid=True),
                result(text),
            ]
        case 4:
            picture = result(
                "", attachment=bytes([n]), hidden_tokens=1600, rigid=rng.random() < 0.5
            )
            return [step("screenshot", "")[0], picture]
        case 5:
            return step("TodoWrite", "Saved.", todos=[f"task {n}"])
        case 6:
            return [
                *step("bash", text, command=f"make {n}"),
                user("<reminder>Be brief.</reminder>"),
            ]
        case 7:
            return step("Skill", lines(f"skill{n}", 60), skill=f"skill{n}")
        case 8:
            return step("Read", rng.choice([text, "File unchanged since last read."]), path="a.py")
        case _:
            return step("web_search", text.replace("\n", rng.choice(["\n", " \ud83d"])), q=f"q{n}")


@pytest.fixture(scope="module", params=range(24))
def run(request):
    rng = random.Random(request.param)
    has_tools = request.param % 4 != 0
    history = [user()]
    for n in range(40):
        history += (
            random_step(rng, n) if has_tools else commands(n + 1, rng.choice([3, 40, 700]))[-2:]
        )
    policy = list(Policy)[request.param % 3]
    return list(turns(history, WINDOW, fixed=500, has_tools=has_tools, policy=policy))


def test_the_window_holds(run):
    assert max(context.counted for context in run) <= WINDOW


def test_all_that_is_left_out_can_be_reached_through_a_visible_reference(run):
    for context in run:
        assert {item.ref for item in context.left_out()} - reachable(context) <= {
            item.ref
            for item in context.history
            if any(item.content in s.content for s in context.items)
        }


def test_orders_stay_word_for_word(run):
    for context in run:
        orders = [item for item in context.history if item.role is Role.USER]
        texts = [item.text for item in context.items if item.role is Role.USER]
        if context.has_tools:
            assert all(text.startswith(o.text) for text, o in zip(texts, orders, strict=True))
        else:
            assert texts[0] == orders[0].text


def test_a_step_stays_or_goes_whole_and_keeps_its_calls_and_reasoning(run):
    for context in run:
        kept = {slot.position: slot for slot in context.view.slots}
        assert list(kept) == sorted(kept)
        for start, _, end in steps_of(context.history):
            assert len({position in kept for position in range(start, end)}) == 1
        for slot, item in zip(context.view.slots, context.items, strict=True):
            original = context.history[slot.position]
            assert (item.calls, item.reasoning) == (original.calls, original.reasoning)
            assert item is original or not original.rigid


def test_between_checkpoints_the_view_only_grows(run):
    for before, after in pairwise(run):
        if before.state.checkpoint == after.state.checkpoint:
            assert after.view.slots[: len(before.view.slots)] == before.view.slots


def test_a_replica_derives_the_same_view_from_the_checkpoint_alone(run):
    for context in run:
        replica = type(context)(
            context.history, context.has_tools, context.rules, context.budget, context.state
        )
        assert replica.view.slots == context.view.slots
        assert (replica.view.tally, replica.view.ledger) == (
            context.view.tally,
            context.view.ledger,
        )


def test_a_checkpoint_covers_only_what_has_settled(run):
    for context in run:
        if checkpoint := context.state.checkpoint:
            assert checkpoint.at <= settled_length(context.history)
