from pathlib import Path

import pytest

from foldline.replay.sources import read_recording
from tests.replay.conftest import figures
from tests.replay.samples import ClaudeLog, codex_line, codex_log, codex_says, lines
from tests.runs import page


@pytest.fixture
def asked(save):
    """What each request of a log held: the text of each item, or the ids that it calls."""

    def asked(entries):
        return [
            [
                item.text or "+".join(call.id for call in item.calls)
                for message in exchange.history.messages
                for item in message.items
            ]
            for exchange in read_recording(Path(save(lines(entries)))).exchanges
        ]

    return asked


@pytest.fixture
def log():
    log = ClaudeLog()
    log.user("task")
    return log


def test_parallel_results_that_hang_from_different_blocks_are_all_kept(asked, log):
    first, second = log.call("m1", "a"), log.call("m1", "b")
    log.result("b", "of b", parentUuid=second)
    log.result("a", "of a", parentUuid=first)
    log.say("done")
    assert asked(log.entries) == [["task"], ["task", "a+b", "of b", "of a"]]


def test_a_result_logged_before_its_reply_ends_does_not_split_the_reply(asked, log):
    for name in "ab":
        log.call("m1", name)
        log.result(name, f"of {name}")
        log.user("a reminder", isMeta=True) if name == "a" else None
    log.say("done")
    assert asked(log.entries)[1:] == [["task", "a+b", "of a", "of b", "a reminder"]]


def test_a_rewind_goes_on_from_where_it_branched(asked, log):
    fork = log.say("one")
    log.user("left")
    log.say("two")
    log.user("right", parentUuid=fork)
    log.say("three")
    assert asked(log.entries)[1:] == [["task", "one", "left"], ["task", "one", "right"]]


def test_a_sub_agent_has_a_history_of_its_own(asked, log):
    call = log.call("m1", "a")
    log.user("errand", parentUuid=None, isSidechain=True)
    log.say("found", isSidechain=True)
    log.result("a", "found", parentUuid=call)
    log.say("done")
    assert asked(log.entries) == [["task"], ["errand"], ["task", "a", "found"]]


@pytest.mark.parametrize("preserved", [[], ["more", "two"]])
def test_a_compaction_starts_from_its_summary_and_what_it_preserved(asked, log, preserved):
    log.say("one")
    head, tail = log.user("more"), log.say("two")
    segment = {"headUuid": head, "tailUuid": tail, "anchorUuid": "summary"}
    metadata = {"preservedSegment": segment} if preserved else {"trigger": "auto"}
    log.entry("system", subtype="compact_boundary", parentUuid=None, compactMetadata=metadata)
    log.user("so far", isCompactSummary=True, uuid="summary")
    log.user("go on")
    log.say("three")
    assert asked(log.entries)[2:] == [["so far", *preserved, "go on"]]


def test_notices_bookkeeping_and_repeated_entries_are_no_turns(asked, log):
    log.entry("progress", data={})
    log.say("API Error: 529", model="<synthetic>", isApiErrorMessage=True)
    log.user("again", parentUuid="never-logged")
    log.say("done")
    snapshot = {"type": "file-history-snapshot", "messageId": "x", "snapshot": {}}
    assert asked([snapshot, *log.entries, *log.entries]) == [["task", "again"]]


def test_a_message_counts_by_its_role_whatever_its_entry_is_called(asked, log):
    log.say("one", type="Assistant")
    log.user("more", type="queued")
    log.say("two")
    assert asked(log.entries)[-1] == ["task", "one", "more"]


def test_an_attachment_counts_as_it_was_sent(asked, log):
    log.entry("attachment", attachment={"type": "file"}, rendered=[{"content": "notes.txt"}])
    log.entry("attachment", attachment={"type": "prompt_snapshot"})
    log.say("done")
    assert asked(log.entries) == [["task", "notes.txt"]]


def test_instructions_that_a_log_leaves_out_are_counted_by_its_usage(save, log):
    log.say("done", usage={"input_tokens": 4, "cache_creation_input_tokens": 15_000})
    assert figures(save(lines(log.entries)))["peak"]["without"] == pytest.approx(15_004, rel=0.03)


def test_a_codex_log_states_its_window_and_the_size_of_its_prompt(save):
    info = {"model_context_window": 50_000, "last_token_usage": {"input_tokens": 9000}}
    count = codex_line("event_msg", type="token_count", info=info)
    tool = {"type": "function", "name": "survey", "description": page(1, 100)}
    tools = codex_line("response_item", type="additional_tools", role="developer", tools=[tool])
    run = figures(save(lines(codex_log([tools, *said("task", "one"), count]))))
    assert (run["window"], run["peak"]["without"]) == (50_000, pytest.approx(9000, rel=0.03))


def test_codex_instructions_that_are_also_logged_as_a_message_count_once(save):
    log = codex_log([codex_says("developer", "Be brief."), *said("task", "one")])
    assert figures(save(lines(log)))["peak"] == figures(save(lines(log[1:])))["peak"]


def said(order, answer):
    return [codex_says("user", order), codex_says("assistant", answer)]


def test_a_codex_rollback_drops_the_last_turns(asked):
    rollback = codex_line("event_msg", type="thread_rolled_back", num_turns=2)
    ghost = codex_line("response_item", type="ghost_snapshot", ghost_commit={})
    turns = [*said("a", "1"), ghost, *said("b", "2"), *said("c", "3"), rollback, *said("d", "4")]
    assert asked(codex_log(turns))[-1] == ["a", "1", "d"]


@pytest.mark.parametrize(
    ("compacted", "kept"),
    [
        ({"message": "so far"}, ["a", "so far"]),
        ({"message": "", "replacement_history": [codex_says("user", "new")["payload"]]}, ["new"]),
    ],
)
def test_a_codex_compaction_replaces_the_history(asked, compacted, kept):
    turns = [*said("a", "1"), codex_line("compacted", **compacted), *said("b", "2")]
    assert asked(codex_log(turns))[-1] == [*kept, "b"]


def test_the_first_codex_logs_held_their_items_bare(asked):
    opening = [{"id": "s", "timestamp": "2025", "instructions": None}, {"record_type": "state"}]
    assert asked([*opening, *(line["payload"] for line in said("a", "1"))]) == [["a"]]
