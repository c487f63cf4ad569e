"""Real agents, each started by `foldline run`, work through a long task with their own tools.

`scripts/agents` installs them and runs this with no network but loopback. Each has a new home, a
clean environment and a made-up key, and is given its endpoint in the way that its users do it.
"""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.endpoint import Call, Endpoint, call, reply
from tests.long_task import PROMPT, LongTask

WINDOW = 40_000  # the instructions and tools of Codex alone are 13,000 tokens
FOLDLINE = Path(sys.executable).with_name("foldline")
QUIET = {
    "DO_NOT_TRACK": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}
QUIET_CODEX = """
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
"""


@pytest.fixture
def endpoint():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "start these with scripts/agents"
    with Endpoint(WINDOW) as endpoint:
        yield endpoint


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def run(tmp_path, work):
    """Run an agent among these files, and give all that it printed."""

    def run(files, command, env, config):
        files = {work / name: text for name, text in files.items()}
        files |= {tmp_path / name: text for name, text in config.items()}
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        done = subprocess.run(
            [FOLDLINE, "run", "--window", str(WINDOW), "--", *command],
            cwd=work,
            env={"HOME": str(tmp_path), "PATH": os.environ["PATH"]} | QUIET | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        *_, last_line = done.stderr.splitlines()
        print(last_line)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        assert re.match(r"foldline: .* tokens", last_line)
        assert {path: path.read_text() for path in files} == files
        return done.stdout + done.stderr

    return run


@pytest.fixture
def prove(run):
    return lambda task, *how: task.check(run(task.files, *how))


def test_mini_swe_agent_finishes_a_long_task(endpoint, prove):
    submit = Call("bash", {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"})
    task = LongTask(
        endpoint,
        lambda path: Call("bash", {"command": f"cat {path}"}),
        finish=lambda text: reply(text, calls=[submit]),
    )
    prove(
        task,
        ["mini", "--model", "openai/gpt-5", "--yolo", "--exit-immediately", "--task", PROMPT],
        {
            "OPENAI_API_KEY": "made-up",
            "ANTHROPIC_BASE_URL": endpoint.origin,
            "MSWEA_COST_TRACKING": "ignore_errors",
        },
        {".config/mini-swe-agent/.env": f"MSWEA_CONFIGURED=1\nOPENAI_BASE_URL={endpoint.url}\n"},
    )


def test_codex_finishes_a_long_task_with_its_built_in_provider(endpoint, prove):
    """Its default model has one tool, which takes JavaScript. It tries a WebSocket first."""

    def read(path):
        source = f"text((await tools.exec_command({{cmd: 'cat {path}'}})).output)"
        return Call("exec", source, custom=True)

    prove(
        LongTask(endpoint, read),
        ["codex", "exec", "--skip-git-repo-check", "--json", PROMPT],
        {"CODEX_API_KEY": "made-up"},
        {".codex/config.toml": f'openai_base_url = "{endpoint.url}"' + QUIET_CODEX},
    )


def test_codex_finishes_a_long_task_with_a_provider_from_a_profile(endpoint, prove):
    provider = f'[model_providers.own]\nname = "Own"\nbase_url = "{endpoint.url}"\n'
    prove(
        LongTask(endpoint, lambda path: Call("exec_command", {"cmd": f"cat {path}"})),
        ["codex", "exec", "--skip-git-repo-check", "--json", "-p", "own", "-m", "local", PROMPT],
        {},
        {
            ".codex/config.toml": f'openai_base_url = "{endpoint.origin}/unused"' + QUIET_CODEX,
            ".codex/own.config.toml": 'model_provider = "own"\n' + provider,
        },
    )
    assert {request.path for request in endpoint.requests} == {"/v1/responses"}


def claude_code(endpoint):
    output = ["--output-format", "stream-json", "--verbose", "--include-partial-messages"]
    return (
        ["claude", "-p", PROMPT, *output, "--allowedTools", "Read"],
        {"ANTHROPIC_API_KEY": "made-up"},
        {".claude/settings.json": json.dumps({"env": {"ANTHROPIC_BASE_URL": endpoint.origin}})},
    )


def test_claude_code_finishes_a_long_task(endpoint, work, prove):
    task = LongTask(endpoint, lambda path: Call("Read", {"file_path": str(work / path)}))
    prove(task, *claude_code(endpoint))


def test_claude_code_never_gets_a_call_that_the_path_guard_refuses(endpoint, work, run):
    paths = [str(work / name) for name in ("../outside.txt", "api_token.txt", "notes.txt")]
    endpoint.script(*(call("Read", file_path=path) for path in paths))
    command, env, config = claude_code(endpoint)
    env |= {"FOLDLINE_READ_WRITE_PATHS": str(work)}
    printed = run(dict.fromkeys(paths, "Mind the gate."), command, env, config)
    results = endpoint.requests[-1].results
    assert ["Mind the gate." in result.text for result in results] == [False, False, True]
    assert [path in printed for path in paths] == [False, False, True]
    assert not endpoint.invalid


@pytest.mark.parametrize(
    ("provider", "package", "model"),
    [
        ("own", "@ai-sdk/openai-compatible", "local"),
        ("openai", "@ai-sdk/openai", "gpt-5"),
        ("anthropic", "@ai-sdk/anthropic", "claude-opus-5-5"),
    ],
    ids=["chat", "responses", "messages"],
)
def test_opencode_finishes_a_long_task(endpoint, work, prove, provider, package, model):
    options = {"baseURL": endpoint.url, "apiKey": "made-up"}
    config = {
        "$schema": "https://opencode.ai/config.json",
        "model": f"{provider}/{model}",
        "share": "disabled",
        "enabled_providers": [provider],
        "provider": {provider: {"npm": package, "options": options, "models": {model: {}}}},
    }
    prove(
        LongTask(endpoint, lambda path: Call("read", {"filePath": str(work / path)})),
        ["opencode", "run", "--format", "json", PROMPT],
        {},
        {".config/opencode/opencode.jsonc": "// as users write it\n" + json.dumps(config)},
    )
