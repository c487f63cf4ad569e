import socket
import subprocess
import sys
from pathlib import Path

import pytest

from foldline.compact import Mechanism
from foldline.settings import BadSetting, Settings, load_settings


@pytest.fixture(autouse=True)
def in_an_empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def test_flags_win_over_the_environment_which_wins_over_the_file(monkeypatch, tmp_path):
    (tmp_path / "foldline.toml").write_text("port = 1\nwindow = 1000\ninline_tokens = 1000")
    monkeypatch.setenv("FOLDLINE_PORT", "2")
    monkeypatch.setenv("FOLDLINE_WINDOW", "2000")
    settings = load_settings(port="3", window=None)
    assert (settings.port, settings.window, settings.inline_tokens) == (3, 2000, 1000)


def test_a_list_in_the_environment_is_written_with_commas(monkeypatch):
    monkeypatch.setenv("FOLDLINE_PINNED_TOOLS", "plan, mcp__*")
    assert load_settings().pinned_tools == ("plan", "mcp__*")


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"windw = 1000", "no setting 'windw'; did you mean 'window'"),
        (b"window = -5", "setting window"),
        (b"policy = 'eager'", "setting policy"),
        (b"upstream = 'localhost:8000'", "setting upstream"),
        (b"[windows]\nsmall = 'big'", "setting windows.small"),
        (b"[windows]\nsmall = 2000\nport = 8401", "move it above"),
        (b"[windows]\ngpt-4.1 = 2000", "in quotes"),
        (b"window = \n", "line 1"),
        ("window = 1000".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, named):
    (tmp_path / "foldline.toml").write_bytes(content)
    with pytest.raises(BadSetting, match=named):
        load_settings()


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--window", "lots"], "setting window"),
        (["--config", "missing.toml"], "missing.toml"),
        (["--store", "redis:/:hunter2@"], "setting store"),
        (["--upstream", "http://me:hunter2@127.0.0.1:1/v1"], "setting upstream"),
        (["--port", "18400", "--upstream", "http://localhost:18400/v1"], "own address"),
        (["--port", "{taken}"], "cannot listen"),
    ],
)
def test_a_bad_setting_stops_the_start_with_one_line_that_names_it(flags, named):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = [flag.format(taken=taken.getsockname()[1]) for flag in flags]
        command = [sys.executable, "-m", "foldline", "serve", "--upstream", "http://127.0.0.1:1/v1"]
        done = subprocess.run([*command, *flags], capture_output=True, text=True, timeout=60)
    [line] = done.stderr.splitlines()
    assert done.returncode == 2 and named in line and "hunter2" not in line


def test_the_manual_lists_every_setting_and_mechanism():
    manual = (Path(__file__).parents[1] / "docs/settings.md").read_text()
    assert [
        name for name in (*Settings.model_fields, *Mechanism) if f"`{name}`" not in manual
    ] == []
