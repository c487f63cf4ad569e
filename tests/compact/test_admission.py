"""What becomes of a result on entry."""

import pytest

from foldline.compact import Mechanism
from tests.compact.runs import context, lines, step, user

LONG = lines("log", 600)


def entered(*steps, **rules):
    return context([user(), *(item for each in steps for item in each)], **rules).items[-1]


def test_a_result_over_the_inline_budget_enters_as_its_head_its_tail_and_a_reference():
    build = step("bash", LONG, command="make")
    shown = entered(build)
    assert 3500 < shown.tokens <= 4096
    assert shown.text.startswith("log_0 ") and shown.text.endswith(LONG.splitlines(True)[-1])
    assert f"of 600 left out; recall {build[1].ref}" in shown.text


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Read", {"file_path": "a.py"}),
        ("mcp__fs__read_text_file", {"path": "a.py"}),
        ("str_replace_editor", {"command": "view", "path": "a.py"}),
        ("bash", {"command": "cd src && cat a.py"}),
        ("shell", {"command": ["bash", "-lc", "sed -n 1,600p a.py"]}),
    ],
)
def test_a_file_read_enters_whole(tool, arguments):
    assert entered(step(tool, LONG, **arguments)).text == LONG


def test_the_hard_cap_bounds_a_file_read_too():
    assert entered(step("Read", LONG, file_path="a.py"), max_item_tokens=500).tokens <= 500


@pytest.mark.parametrize(
    "rules", [{"exempt_tools": ("ba*",)}, {"disabled": frozenset({Mechanism.INLINE_BUDGET})}]
)
def test_a_user_can_have_long_results_left_whole(rules):
    assert entered(step("bash", LONG, command="make"), **rules).text == LONG


def test_lines_that_are_still_in_sight_become_a_pointer():
    old, new = lines("old", 20), lines("new", 3)
    shown = entered(step("bash", old, command="make"), step("bash", old + new, command="make all"))
    assert shown.text.startswith("[foldline: lines 1-20 of fold:")
    assert "are as in `bash make` above" in shown.text and shown.text.endswith(new)


def test_no_pointer_leads_to_lines_that_were_left_out():
    middle = "".join(LONG.splitlines(True)[280:320])
    build, look = step("bash", LONG, command="make"), step("bash", middle, command="less log")
    assert entered(build, look).text == middle


def test_a_file_that_is_read_again_becomes_a_pointer_only_if_nothing_in_it_has_changed():
    source = lines("source", 40)
    changed, read = source.replace("source_39", "mended"), step("Read", source, file_path="a.py")
    assert entered(read, step("Read", changed, file_path="a.py")).text == changed
    assert entered(read, read).text.startswith("[foldline: lines 1-40 of fold:")
