"""Where each agent would have gone. Nothing connects: a proxy's origin here spells its endpoint.

The precedence of each agent's settings was taken from trials of the programs in tests/agents.
"""

import json
from pathlib import Path

import pytest

from foldline.cli.launch import Launch, LaunchError, redirect

OWN_PROVIDER = 'model_provider = "own"\n[model_providers.own]\nbase_url = "mine"\n'


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    (tmp_path / "work").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path / "work")


def write(name, content):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return path


def program(name, **outputs):
    """A stand-in that prints a fixed answer to each subcommand."""
    for subcommand, output in outputs.items():
        write(f"bin/{subcommand}.txt", output)
    path = write(f"bin/{name}", '#!/bin/sh\n/bin/cat "${0%/*}/$1.txt"')
    path.chmod(0o700)
    return str(path)


def launched(*argv, upstream=None, **env):
    launch = Launch(list(argv), env, Path.home(), lambda url: f"<{url or 'default'}>", upstream)
    redirect(launch)
    return launch


def test_a_program_with_no_endpoint_set_goes_to_the_providers():
    assert launched("python").env == {
        "OPENAI_BASE_URL": "<default>/v1",
        "ANTHROPIC_BASE_URL": "<default>",
    }


def test_only_the_variables_in_use_are_set_so_that_none_outranks_another():
    env = launched(
        "aider", OPENAI_API_BASE="a", ANTHROPIC_API_URL="b", AZURE_OPENAI_ENDPOINT="c"
    ).env
    assert env == {
        "OPENAI_API_BASE": "<a>/v1",
        "ANTHROPIC_API_URL": "<b>",
        "AZURE_OPENAI_ENDPOINT": "<c>",
    }


def test_a_dotenv_file_is_neither_overruled_nor_believed():
    write(".env", '\ufeffexport OPENAI_BASE_URL="elsewhere"\r\n')
    with pytest.raises(LaunchError, match=r"\.env sets OPENAI_BASE_URL"):
        launched("python")
    assert launched("python", OPENAI_BASE_URL="a").env["OPENAI_BASE_URL"] == "<a>/v1"
    assert launched("python", upstream="b").env["OPENAI_API_BASE"] == "<b>/v1"


def test_mini_swe_agent_has_a_dotenv_file_of_its_own():
    folder = write("mini/.env", "OPENAI_API_BASE='mine'").parent
    env = launched("mini", MSWEA_GLOBAL_CONFIG_DIR=str(folder)).env
    assert env["OPENAI_API_BASE"] == "<mine>/v1"


def test_the_way_to_foldline_avoids_a_company_proxy():
    env = launched("python", HTTP_PROXY="gateway", NO_PROXY="intranet").env
    assert env["no_proxy"] == env["NO_PROXY"] == "intranet,127.0.0.1"


@pytest.mark.parametrize(
    ("config", "arguments", "override"),
    [
        ('\ufeffopenai_base_url = "mine"\r\n', [], 'openai_base_url="<mine>/v1"'),
        (OWN_PROVIDER, [], 'model_providers.own.base_url="<mine>/v1"'),
        (OWN_PROVIDER, ["-p", "fast"], 'model_providers.own.base_url="<fast>/v1"'),
        (OWN_PROVIDER, ["--", "-pfast"], 'model_providers.own.base_url="<mine>/v1"'),
        ("", ["-copenai_base_url=bare"], 'openai_base_url="<bare>/v1"'),
        (
            OWN_PROVIDER,
            ['--config=model_providers.own={base_url = "flag"}', "a prompt"],
            'model_providers.own.base_url="<flag>/v1"',
        ),
    ],
)
def test_codex_gets_one_override_that_wins(config, arguments, override):
    write(".codex/config.toml", config)
    write(".codex/fast.config.toml", 'model_providers.own.base_url = "fast"')
    launch = launched("codex", "exec", *arguments)
    assert launch.values_of("--config", "-c")[-1] == override
    assert [each for each in launch.argv if each not in ("--config", override)][2:] == arguments


@pytest.mark.parametrize(
    ("status", "found"),
    [
        ("Logged in using ChatGPT", "https://chatgpt.com/backend-api/codex"),
        ("API key configured", "default"),
    ],
)
def test_codex_goes_where_its_login_leads(status, found):
    launch = launched(program("codex", login=status), OPENAI_BASE_URL="ignored-by-codex")
    assert launch.argv[1:] == ["--config", f'openai_base_url="<{found}>/v1"']


def test_codex_with_a_local_server_is_redirected_by_its_own_variable():
    launch = launched("codex", "--oss", "--local-provider", "ollama")
    assert launch.env == {"CODEX_OSS_BASE_URL": "<http://localhost:11434/v1>/v1"}


@pytest.mark.parametrize(
    ("agent", "name"), [("codex", ".codex/config.toml"), ("claude", ".claude/settings.json")]
)
def test_a_broken_config_is_named_and_no_endpoint_is_guessed(agent, name):
    write(name, "{broken")
    with pytest.raises(LaunchError, match=f"cannot read .*{name}"):
        launched(agent)


def claude_settings(url, **others):
    return {"env": {"ANTHROPIC_BASE_URL": url}, **others}


def test_each_source_of_claude_code_wins_over_the_one_before():
    assert launched("claude", ANTHROPIC_BASE_URL="env").env["ANTHROPIC_BASE_URL"] == "<env>"
    for name in (
        ".claude.json",
        ".claude/settings.json",
        "work/.claude/settings.json",
        "work/.claude/settings.local.json",
    ):
        write(name, claude_settings(name))
        launch = launched("claude", "-p", "Hello", ANTHROPIC_BASE_URL="env")
        assert launch.env["ANTHROPIC_BASE_URL"] == f"<{name}>"


@pytest.mark.parametrize("in_a_file", [False, True])
def test_the_settings_given_to_claude_code_are_kept(in_a_file):
    given = claude_settings("given", model="opus")
    launch = launched(
        "claude", "--settings", str(write("s", given)) if in_a_file else json.dumps(given)
    )
    in_force = Path(launch.values_of("--settings")[-1])
    assert json.loads(in_force.read_text()) == claude_settings("<given>", model="opus")


def test_a_folder_chooses_the_endpoint_only_once_claude_code_trusts_it():
    write("work/.claude/settings.json", claude_settings("theirs"))
    with pytest.raises(LaunchError, match="trust this folder"):
        launched("claude")
    write(".claude.json", {"projects": {str(Path.cwd()): {"hasTrustDialogAccepted": True}}})
    assert launched("claude").env["ANTHROPIC_BASE_URL"] == "<theirs>"


def test_each_provider_of_opencode_gets_its_own_proxy():
    models = [
        ("anthropic", "@ai-sdk/anthropic", ""),
        ("own", "@ai-sdk/openai-compatible", ""),
        ("listed", "@ai-sdk/openai-compatible", "catalogue"),
        ("google", "@ai-sdk/google", "another-dialect"),
        ("split", "@ai-sdk/openai", "one"),
        ("split", "@ai-sdk/openai", "two"),
    ]
    opencode = program(
        "opencode",
        debug=json.dumps({"provider": {"own": {"options": {"baseURL": "mine"}}}}, indent=2),
        models="\nprovider/model\n".join(
            json.dumps({"providerID": name, "api": {"npm": npm, "url": url}}, indent=2)
            for name, npm, url in models
        ),
    )
    launch = launched(opencode, OPENCODE_CONFIG_CONTENT='{"model": "own/m"}')
    assert json.loads(launch.env["OPENCODE_CONFIG_CONTENT"]) == {
        "model": "own/m",
        "provider": {
            name: {"options": {"baseURL": f"<{found}>/v1"}}
            for name, found in {
                "anthropic": "default",
                "own": "mine",
                "listed": "catalogue",
            }.items()
        },
    }
