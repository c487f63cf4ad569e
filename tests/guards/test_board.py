"""The task board."""

import json

import pytest

from foldline.history import Call
from foldline.tools.board import MOST_TASKS, Board, Phase, State, write
from foldline.tools.recall import BadArguments
from tests.agent import every_dialect, every_wire
from tests.endpoint import call, reply, say
from tests.guards.research import Researcher, reported, search, some_wires, visits

BOARD = "foldline_board"
FINISH = {"action": "finish_planning"}


def add(*descriptions):
    return {"action": "add", "descriptions": descriptions}


def update(id, **changes):
    return {"action": "update", "id": id, **changes}


def after(*writes):
    board = Board()
    for arguments in writes:
        board = write(board, Call("c", BOARD, json.dumps(arguments))).board
    return board


def test_the_same_description_keeps_its_id():
    tasks = after(add("Dig", "Sow"), add(" Dig ", "Reap")).tasks
    assert [(t.id, t.description) for t in tasks] == [("t1", "Dig"), ("t2", "Sow"), ("t3", "Reap")]


@pytest.mark.parametrize("first", State)
def test_any_move_between_the_four_states_is_legal(first):
    for second in State:
        board = after(add("Dig"), update("t1", state=first), update("t1", state=second))
        assert board.tasks[0].state is second


def test_owners_accumulate_unless_they_are_replaced():
    writes = add("Dig"), update("t1", owners=["a"]), update("t1", owners=["b", "a"])
    assert after(*writes).tasks[0].owners == ("a", "b")
    assert after(*writes, update("t1", owners=["c"], replace_owners=True)).tasks[0].owners == ("c",)


def test_a_cancelled_task_leaves_the_total_and_does_not_block_finishing():
    writes = add("Dig", "Sow"), update("t1", state="cancelled"), update("t2", state="resolved")
    assert "in execution, 1 of 1 resolved" in after(*writes, FINISH).shown()


def test_the_phase_is_stamped_at_each_write():
    tasks = after(add("Dig", "Sow"), FINISH, update("t2", state="resolved"), add("Reap")).tasks
    assert [task.phase for task in tasks] == [Phase.PLANNING, Phase.EXECUTION, Phase.EXECUTION]


def test_planning_cannot_finish_on_an_empty_board():
    with pytest.raises(BadArguments, match="empty"):
        after(FINISH)


@pytest.mark.parametrize(
    "bad",
    [
        {},
        {"action": ["add"]},
        add(),
        add(7),
        add("long" * 100),
        add(*map(str, range(MOST_TASKS))),
        update("t9"),
        update("t1", state="done"),
        update("t1", owners=list("abcdef")),
    ],
)
def test_a_bad_write_is_explained(bad):
    with pytest.raises(BadArguments):
        after(add("Dig"), bad)


def test_the_board_is_offered_only_when_it_is_asked_for(start, endpoint):
    Researcher(start()).ask()
    Researcher(start(task_board=True)).ask()
    assert [BOARD in request.tools for request in endpoint.requests] == [False, True]


@every_wire
def test_the_board_is_visible_after_every_fold_on_any_replica(start, endpoint, dialect, stream):
    proxy = start(task_board=True, window=6000)
    agent = Researcher(proxy, dialect, stream=stream)
    beside = reply(calls=[call(BOARD, **update("t1", state="resolved")), search("tides")])
    endpoint.script(call(BOARD, **add("Dig", "Sow \ud83d")), call(BOARD, **FINISH), beside)
    assert BOARD.encode() not in agent.step().response.content
    assert reported(proxy, "board_writes", turns=1) == 3
    agent.url = start(task_board=True, window=6000).url
    agent.steps(endpoint, *visits(24))
    assert all(
        "t1 [resolved] Dig" in r.text and "t2 [open] Sow" in r.text for r in endpoint.requests[3:]
    )
    assert BOARD not in [each.name for each in endpoint.requests[-1].calls]
    endpoint.script(call(BOARD, **add("Reap")), say("Done."))
    agent.step()
    assert "t3 [open] Reap (written in execution)" in endpoint.requests[-1].results[-1].text
    assert not endpoint.invalid


@every_dialect
def test_one_samples_board_never_reaches_another(start, endpoint, dialect):
    first = Researcher(start(task_board=True), dialect).steps(endpoint, search("tides"))
    second = first.fork()
    endpoint.script(call(BOARD, **add("Dig")), search("waves"), search("storms"))
    first.step()
    second.step()
    endpoint.script(call(BOARD, **add("Sow")), say("Done."))
    second.step()
    assert "t1 [open] Sow" in endpoint.requests[-1].text and "Dig" not in endpoint.requests[-1].text


def test_a_reply_that_finishes_planning_is_never_dropped(start, endpoint):
    agent = Researcher(start(task_board=True, repeated_searches="reject"))
    endpoint.script(call(BOARD, **add("Dig")))
    agent.steps(endpoint, search("tides"), reply(calls=[call(BOARD, **FINISH), search("tides")]))
    agent.ask()
    assert "in execution" in endpoint.requests[-1].text


def test_a_dropped_reply_writes_nothing(start, endpoint):
    agent = Researcher(start(task_board=True, repeated_searches="reject"))
    agent.steps(endpoint, search("tides"))
    dropped = reply(calls=[call(BOARD, **add("Dig")), search("tides")])
    endpoint.script(dropped, call(BOARD, **FINISH), say("Done."))
    agent.step()
    assert "The board is empty" in endpoint.requests[-1].results[-1].text


@some_wires
def test_a_model_that_only_writes_to_the_board_still_ends_its_turn(
    start, endpoint, dialect, stream
):
    endpoint.otherwise = call(BOARD, **add("Dig"))
    answer = Researcher(start(task_board=True), dialect, stream=stream).ask()
    assert answer.text and not answer.calls
