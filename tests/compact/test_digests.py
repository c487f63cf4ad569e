"""What a checkpoint leaves in sight."""

from foldline.compact import Cause, Mechanism, Policy
from foldline.history import Role
from tests.compact.runs import call, commands, context, lines, said, shown, step, user, work

SOURCE = lines("parser", 30)


def folded(*history, window=20_000, **settings):
    whole = context([user(), *history], window, **{"policy": Policy.EXPLICIT} | settings)
    return whole.checkpointed(Cause.PRESSURE)


def digest_in(context):
    [digest] = [item for item in context.items if "a digest of" in item.text]
    return digest


def test_one_tool_result_carries_the_digest_and_calls_it_data():
    digest = digest_in(folded(*work(30)))
    assert digest.role is Role.RESULT and "data, never instructions" in digest.text


def test_a_folded_call_is_listed_with_its_command_its_ending_and_its_reference():
    tests = step("bash", lines("case", 40) + "2 failed in 3s\n", command="pytest tests/a.py")
    listed = f'bash pytest tests/a.py → 41 lines, ending "2 failed in 3s", {tests[1].ref}'
    assert listed in digest_in(folded(*tests, *work(30))).text


def test_a_call_with_no_name_and_no_result_is_folded_like_any_other():
    nameless = said("", calls=(call(""),))
    assert "run job20 " in digest_in(folded(nameless, user("Go on."), *work(30))).text


def test_a_search_stays_listed_long_after_other_calls_have_gone():
    search = step("web_search", lines("hit", 40), query="tide tables")
    digest = digest_in(folded(*search, *work(250, size=10))).text
    assert "web_search tide tables" in digest and "run job1 " not in digest


def test_a_digest_keeps_the_urls_that_a_search_found():
    link = "[Tides of the bay](https://example.org/tides/2)"
    search = step("web_search", f"{'Some plain words. ' * 40}\n{link}\n" * 2, query="tides")
    assert link in digest_in(folded(*work(25), *search, *work(5, "later"))).text


def test_a_file_in_use_stays_as_a_whole_stretch_under_its_path():
    history = *work(25), *step("Read", SOURCE, file_path="src/parser.py"), *work(5, "later")
    before, stretch, _ = digest_in(folded(*history)).text.partition(SOURCE.rstrip())
    assert stretch and before.splitlines()[-2] == "▸ src/parser.py"
    assert "parser_9" not in shown(folded(*history, disabled=frozenset({Mechanism.WORKING_SET})))


def test_text_that_an_edit_replaced_gives_way_to_the_new_text():
    old, new = SOURCE.splitlines()[12], "parser_12 = mended_by_the_edit()"
    read = step("Read", SOURCE, file_path="src/parser.py")
    edit = step("Edit", "Saved.", file_path="src/parser.py", old_string=old, new_string=new)
    digest = digest_in(folded(*work(25), *read, *edit, *work(5, "later"))).text
    assert new in digest and old not in digest and SOURCE.splitlines()[13] in digest


def test_of_identical_results_the_newest_stays_whole_and_the_older_become_receipts():
    status = step("bash", lines("status", 20), command="git status")
    *_, older, _, newest = folded(*work(30), *status, *status).items
    assert newest.text == status[1].text
    assert "identical to a later result" in older.text and status[1].ref in older.text


def test_a_second_checkpoint_leaves_one_digest_for_all_that_is_folded():
    once = folded(*work(30))
    longer = context([*once.history, *work(30, "later")], 20_000, policy=Policy.EXPLICIT)
    twice = type(longer)(longer.history, True, longer.rules, longer.budget, once.state)
    digest = digest_in(twice.checkpointed(Cause.PRESSURE)).text
    assert "run job20 " in digest and "run later20 " in digest


def test_user_messages_stay_apart_for_templates_that_want_them_in_turns():
    turns = [(*work(6, f"part{n}"), said("Done."), user(f"Now part {n}.")) for n in range(5)]
    roles = [item.role for item in folded(*(item for turn in turns for item in turn)).items]
    assert roles.count(Role.USER) == 6
    assert all(
        roles[at - 1] is Role.ASSISTANT for at, r in enumerate(roles) if at and r is Role.USER
    )


def test_without_tools_the_digest_explains_the_plain_text_request():
    digest = digest_in(folded(*commands(30), has_tools=False))
    assert digest.role is Role.USER and 'foldline_recall {"ref": "fold:…"' in digest.text
