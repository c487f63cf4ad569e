"""`foldline sessions`, `recall` and `forget`."""

import json
import os
import pty
import subprocess
import sys

import pytest

from foldline.history import reference, to_bytes
from tests.endpoint import call, reply, say
from tests.inspector.stored import SMALL, foldline, holds, line_of, read_one, records, settle
from tests.runs import RECALL, TASK, page, survey, surveyor

ODD = "\x1b]0;title\x07\ud83d\r\n\x00é"


def ref_of(text):
    return reference(to_bytes(text))


def test_sessions_lists_each_with_its_figures_and_then_its_turns(start, endpoint, store):
    proxy = start(**SMALL, store=store)
    survey(surveyor(proxy, headers={"x-foldline-session": "north"}), endpoint, range(10))
    proxy.stop()
    reports = proxy.reports

    [row] = foldline("sessions", store=store).stdout.splitlines()[1:]
    assert row.startswith(reports[0].session) and row.endswith("north")
    assert f"{sum(report.tokens_in for report in reports):,}" in row
    assert "checkpoint (pressure)" in foldline("sessions", "north", store=store).stdout
    listed = json.loads(foldline("sessions", reports[0].session, "--json", store=store).stdout)
    assert listed["opening"] == TASK
    assert [(turn["number"], turn["tokens_sent"]) for turn in listed["turns"]] == [
        (number, report.tokens_sent) for number, report in enumerate(reports, 1)
    ]


def test_recall_pipes_exact_bytes_and_spells_out_controls_on_a_terminal(start, endpoint, store):
    proxy, text = start(window=100_000, store=store), ODD + page(1, 600) + ODD
    read_one(surveyor(proxy, model=f"m{ODD}"), endpoint, text)
    proxy.stop()

    assert foldline("recall", ref_of(text), store=store).stdout_bytes == to_bytes(text)
    assert "\x1b" not in foldline("sessions", store=store).stdout
    found = foldline("recall", "--search", "TITLE", store=store).stdout
    assert f"{ref_of(text)}:1: " + r"\x1b]0;title\x07\ud83d" in found

    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "foldline", "recall", ref_of(text), "--store", store]
    with subprocess.Popen(command, stdout=terminal) as process, open(screen, "rb") as lines:
        os.close(terminal)
        first = lines.readline()
        process.kill()
    assert first.rstrip() == rb"\x1b]0;title\x07\ud83d"


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["recall", "fold:0123456789ab"], 1, "is not in the archive"),
        (["recall", "fold:0123456789AB:16:"], 1, "fold:0123456789ab is not in the archive"),
        (["recall", "nonsense"], 2, "such as fold:"),
        (["recall", "--search", "absent"], 1, "nothing in the archive"),
        (["sessions", "absent"], 1, "there is no session absent"),
        (["forget", "absent"], 1, "there is no session absent"),
        (["forget"], 2, "either a session"),
        (["forget", "some", "--all"], 2, "either a session"),
    ],
)
def test_a_request_that_cannot_be_met_names_its_cause(start, tmp_path, arguments, status, cause):
    start().stop()
    result = foldline(*arguments, store=tmp_path / "foldline.db")
    assert (result.exit_code, result.stdout) == (status, "") and cause in result.stderr


def test_a_mistyped_store_is_not_taken_for_an_empty_one(tmp_path):
    result = foldline("forget", "--all", store=tmp_path / "typo.db")
    assert result.exit_code == 1 and "there is no store" in result.stderr
    assert not (tmp_path / "typo.db").exists()


def test_forget_erases_one_session_and_leaves_its_twin_whole(start, endpoint, store):
    proxy = start(**SMALL, store=store)
    twin = survey(surveyor(proxy), endpoint, [0, 1, *range(50, 60)])
    settle(proxy, [twin], store)
    before = records(store)
    agent = survey(surveyor(proxy), endpoint, range(12))
    endpoint.script(reply("A private aside.", calls=[call(RECALL, search="stone")]), say("Done."))
    agent.ask()
    proxy.stop()
    assert holds(store, line_of(3)) and holds(store, "A private aside.")

    result = foldline("forget", proxy.reports[-1].session, store=store)
    assert result.exit_code == 0 and "more, which stay" in result.stdout
    assert records(store) == before


def test_forget_all_leaves_no_trace_in_the_file_of_a_running_proxy(start, endpoint, tmp_path):
    proxy, store = start(**SMALL), tmp_path / "foldline.db"
    settle(proxy, [survey(surveyor(proxy), endpoint, range(12))], store)
    assert foldline("forget", "--all", store=store).exit_code == 0
    assert not any(TASK.encode() in file.read_bytes() for file in tmp_path.glob("foldline.db*"))
    proxy.stop()
    assert records(store) == {}


def test_what_is_forgotten_comes_back_only_if_the_agent_sends_it_again(start, endpoint, store):
    proxy = start(**SMALL, store=store)
    agent = survey(surveyor(proxy), endpoint, range(12))
    settle(proxy, [agent], store)
    foldline("forget", proxy.reports[0].session, store=store)
    assert records(store) == {}

    settle(proxy, [survey(surveyor(proxy), endpoint, range(50, 62))], store)
    assert not holds(store, line_of(1))

    survey(agent, endpoint, range(12, 24))
    proxy.stop()
    assert foldline("recall", ref_of(page(1)), store=store).stdout == page(1)
