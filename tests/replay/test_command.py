import gzip
import json
import os
import subprocess
import sys
from contextlib import suppress

import pytest

from foldline.replay import batch, files
from tests.replay.conftest import figures, replay
from tests.replay.samples import FORMS, body, claude_log, conversation, lines

LINES = FORMS["chat-lines"]()
HELLO = {"role": "user", "content": "hello"}


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(gzip.compress(LINES.encode()), id="gzipped"),
        pytest.param("\ufeff" + LINES, id="byte-order-mark"),
        pytest.param(LINES.replace("\n", "\r\n\r\n"), id="crlf-and-blank-lines"),
        pytest.param("".join(json.dumps(m, indent=2) for m in conversation()), id="indented"),
    ],
)
def test_the_way_that_a_file_was_saved_changes_nothing(save, content):
    assert figures(save(content)) == figures(save(LINES))


def test_half_a_surrogate_pair_and_a_line_separator_are_text(save):
    assert figures(save('{"role": "user", "content": "a\u2028b \\ud83d"}'))["turns"] == 1


UNREADABLE = {
    "it is empty": " \n",
    "line 2, column 29: not JSON: unterminated string": lines([HELLO]) + json.dumps(HELLO)[:-4],
    "line 1: not UTF-8": LINES.encode("utf-16"),
    "line 2: not UTF-8": lines([HELLO]).encode() + b'{"role": "user", "content": "caf\xe9"}',
    "damaged gzip data": gzip.compress(LINES.encode())[:-30],
    "line 2: expected a JSON object, found 7": lines([HELLO, 7]),
    "line 1: not a request with": '{"name": "package"}',
    "line 1, entry 2: not a Chat message: 'robot'": json.dumps([HELLO, {"role": "robot"}]),
    "line 1, message 2: not a Chat message": json.dumps({"messages": [HELLO, "hello"]}),
    "line 1: not a Chat request: 'messages' is not a list": '{"messages": "hello"}',
    "line 1: not a Chat request: a field": json.dumps(body(max_tokens="many")),
    "line 2: not a Chat request: 'messages' is missing": lines([body(), HELLO]),
    "line 1: the endpoint holds": '{"input": "hello", "previous_response_id": "resp_1"}',
    "line 3: not a Claude Code entry": lines([*claude_log()[:2], {"type": "user", "uuid": "x"}]),
    "it holds no request": lines(claude_log()[:2]),
    "line 1: JSON is nested more than 200": "[" * 201 + "]" * 201,
    "line 2: JSON is nested more than 200": "\n" + "[" * 100_000,
    "line 1: a number has too many digits": "1" * 5000,
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_a_file_that_cannot_be_read_is_named_and_the_others_go_on(save, cause):
    result = replay("--json", save(UNREADABLE[cause], "bad"), save(LINES, "good"))
    assert result.exit_code == 1 and result.stderr.startswith(f"foldline: bad: {cause}")
    report = json.loads(result.stdout)
    assert [[each["file"] for each in report[key]] for key in ("files", "errors")] == [
        ["good"],
        ["bad"],
    ]


def test_files_replayed_side_by_side_give_the_same_report(save, monkeypatch):
    names = save(LINES), save("[", "bad"), save(FORMS["codex"](), "codex")
    one_by_one = replay("--json", "--window", 4000, *names)
    monkeypatch.setattr(batch, "SPREAD_FROM_BYTES", 0)
    assert replay("--json", "--window", 4000, *names).output == one_by_one.output


def test_a_missing_file_and_a_folder_are_named(save):
    result = replay("missing", ".")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "missing: No such file" in result.stderr and ".: Is a directory" in result.stderr


def test_the_limit_on_size_counts_what_a_file_unpacks_to(save, monkeypatch):
    monkeypatch.setattr(files, "LARGEST_FILE", 1 << 20)
    assert "larger than the limit of 1 MB" in replay(save(gzip.compress(b" " * (2 << 20)))).stderr


def test_the_table_comes_with_a_chart_and_no_progress_off_a_terminal(save):
    result = replay(os.path.abspath(save(LINES)), "--window", 4000)
    assert (result.exit_code, result.stderr) == (0, "")
    assert ["run.json", "13", "4k"] in [line.split()[:3] for line in result.stdout.splitlines()]
    assert all(pen * 3 in result.stdout for pen in "█░╌")


def test_on_a_terminal_there_is_progress_and_names_and_content_stay_text(save):
    name = "[b]:cat:\x1b]0;t\x07"
    bad = save(json.dumps([{"role": "[/b]\x1b]0;t\x07"}]), "[red]")
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "foldline", "replay", save(LINES, name), bad]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "200"}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while chunk := terminal.read(4096):
                shown += chunk
    assert rb"1/2 [b]:cat:\x1b]0;t\x07" in shown and b"foldline: [red]: line 1" in shown
    assert b"\x1b]" not in shown and b"\x07" not in shown
