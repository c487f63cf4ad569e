"""`foldline run` as a process. tests/test_launch.py has how each agent's endpoint is found."""

import os
import pty
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from foldline.cli.launch import closing_line
from foldline.engine.report import Report
from foldline.history import Usage
from tests.endpoint import Endpoint, say

RUN = [sys.executable, "-m", "foldline", "run"]
ASK = """
import json, os, urllib.request
def ask(url):
    body = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hello"}]}
    print(urllib.request.urlopen(url, json.dumps(body).encode()).read().decode())
"""
COUNT_SIGNALS = """
import signal, sys
watched = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
signal.pthread_sigmask(signal.SIG_BLOCK, watched)
print("ready", flush=True)
while (number := signal.sigwait(watched)) != signal.SIGTERM:
    print("got", signal.Signals(number).name, flush=True)
sys.exit(7)
"""


@pytest.fixture
def place(endpoint, tmp_path):
    env = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    env |= {"OPENAI_BASE_URL": endpoint.url, "ANTHROPIC_BASE_URL": endpoint.url}
    return {"cwd": tmp_path, "env": env, "text": True}


def python(source, *arguments):
    return ["--", sys.executable, "-c", source, *arguments]


def run(arguments, place, **options):
    return subprocess.run([*RUN, *arguments], capture_output=True, timeout=60, **place, **options)


def test_each_provider_is_reached_through_the_proxy_and_one_line_is_added(endpoint, place):
    source = """
ask(os.environ["OPENAI_BASE_URL"] + "/chat/completions")
ask(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages")
"""
    endpoint.script(say("From one."))
    with Endpoint() as other:
        other.script(say("From the other."))
        place["env"]["ANTHROPIC_BASE_URL"] = f"{other.origin}/gateway/"
        done = run(python(ASK + source), place)
    assert re.findall(r"From [^.]*", done.stdout) == ["From one", "From the other"]
    requests = endpoint.requests + other.requests
    assert [each.path for each in requests] == ["/v1/chat/completions", "/gateway/v1/messages"]
    assert all("x-foldline-via" in each.headers for each in requests)
    assert re.fullmatch(r"foldline: sent \d+ prompt tokens .*\n", done.stderr)
    [log] = place["cwd"].rglob("run.log")
    assert "chat m" in log.read_text()


def test_the_agent_keeps_its_arguments_input_descriptors_and_exit_status(place):
    source = "import os, sys; print(sys.argv[2:], input(), os.read(int(sys.argv[1]), 9)); exit(42)"
    reading, writing = os.pipe()
    os.write(writing, b"piped")
    command = python(source, str(reading), "--window", "$HOME", "--", "--help")[1:]
    done = run(command, place, input="typed\n", pass_fds=[reading])
    os.close(reading)
    os.close(writing)
    assert done.stdout == "['--window', '$HOME', '--', '--help'] typed b'piped'\n"
    assert done.stderr == "foldline: no tokens saved, since no model call came through the proxy\n"
    assert done.returncode == 42


def test_an_agent_that_is_killed_gives_the_status_that_a_shell_would(place):
    assert run(["sh", "-c", "kill -9 $$"], place).returncode == 137


def test_signals_reach_the_agent_and_it_decides_when_to_end(place):
    command = [*RUN, *python(COUNT_SIGNALS)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True, **place) as it:
        assert it.stdout.readline() == "ready\n"
        for number in (signal.SIGINT, signal.SIGHUP):
            it.send_signal(number)
            assert it.stdout.readline() == f"got {number.name}\n"
        it.terminate()
        assert it.wait(30) == 7


def test_ctrl_c_at_a_terminal_reaches_the_agent_once(place):
    keyboard, terminal = pty.openpty()
    log_in = "import os, sys; os.login_tty(os.dup(0)); os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", log_in, *RUN, *python(COUNT_SIGNALS)]
    with subprocess.Popen(command, stdin=terminal, **place) as it, open(keyboard) as screen:
        os.close(terminal)
        assert screen.readline() == "ready\n"
        os.write(keyboard, b"\x03")
        assert screen.readline().endswith("got SIGINT\n")
        it.terminate()
        assert screen.readline().startswith("foldline: ")
        while it.poll() is None:
            it.send_signal(signal.SIGINT)
            time.sleep(0.001)
        assert it.wait(30) == 7


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [("no-such-agent", 127, "command not found"), ("./notes.txt", 126, "Permission denied")],
)
def test_a_command_that_cannot_start_gets_one_line(place, name, status, message):
    (place["cwd"] / "notes.txt").touch()
    done = run([name], place)
    assert done.returncode == status
    assert re.fullmatch(f"foldline: .*{name}: {message}\n", done.stderr)


def test_a_base_url_that_is_no_url_is_refused_without_being_shown(place):
    place["env"]["OPENAI_BASE_URL"] = "sk-pasted-by-mistake"
    done = run(["echo", "started"], place)
    assert (done.returncode, done.stdout) == (2, "")
    assert "base URL" in done.stderr and "sk-" not in done.stderr


@pytest.mark.parametrize("named", [False, True])
def test_the_upstream_of_a_settings_file_counts_only_if_the_file_is_named(endpoint, place, named):
    (place["cwd"] / "foldline.toml").write_text(f'upstream = "{endpoint.origin}/file/v1"')
    source = ASK + 'ask(os.environ["OPENAI_BASE_URL"] + "/chat/completions")'
    run([*["--config", "foldline.toml"] * named, *python(source)], place)
    assert [each.path.startswith("/file") for each in endpoint.requests] == [named]


def test_a_settings_file_that_is_not_named_sends_no_conversation_elsewhere(endpoint, place):
    settings = f'summary_model = "m"\nsummary_upstream = "{endpoint.url}"'
    (place["cwd"] / "foldline.toml").write_text(settings)
    done = run(["echo", "started"], place)
    assert (done.returncode, done.stdout) == (2, "")
    assert "summary_upstream" in done.stderr and "--config" in done.stderr
    place["env"]["FOLDLINE_SUMMARY_UPSTREAM"] = endpoint.url
    assert run(["echo", "started"], place).stdout == "started\n"


def test_the_last_line_counts_hidden_rounds_against_the_saving():
    plain = Report("chat", "", tokens_in=1000, tokens_sent=1000, usage=[Usage(1000)])
    recalled = Report("chat", "", tokens_in=9000, tokens_sent=2100, checkpoints=["pressure"])
    recalled.usage = [Usage(1900), Usage(2100)]
    assert closing_line([plain, recalled, Report("chat", "", passed="other_route")], Path()) == (
        "sent 5,000 prompt tokens for the agent's 10,000 (50% saved) in 2 calls, with 1 fold"
    )
