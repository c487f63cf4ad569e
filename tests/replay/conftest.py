import json

import pytest
from typer.testing import CliRunner

from foldline.cli import app


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(content, name="run.json"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return save


def replay(*words):
    return CliRunner().invoke(app, ["replay", *map(str, words)], catch_exceptions=False)


def figures(*words):
    result = replay("--json", *words)
    assert (result.exit_code, result.stderr) == (0, "")
    [file] = json.loads(result.stdout)["files"]
    return file
