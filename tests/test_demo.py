import os
import re
import subprocess
import sys

from foldline.demo import task
from foldline.demo.model import RECALL, reply_to


def test_the_demo_dies_survives_and_recalls_whatever_the_user_has_set(tmp_path):
    (tmp_path / "foldline.toml").write_text("this is not TOML")
    nowhere = "http://127.0.0.1:1"
    theirs = {
        "FOLDLINE_UPSTREAM": nowhere,
        "FOLDLINE_SHADOW": "true",
        "FOLDLINE_WINDOW": "many",
        "FOLDLINE_RECORD": str(tmp_path / "record"),
        "HTTP_PROXY": nowhere,
        "PYTHONIOENCODING": "ascii",
        "HOME": str(tmp_path),
        "TMPDIR": str(tmp_path),
    }
    command = [sys.executable, "-m", "foldline", "demo"]
    done = subprocess.run(
        command, env=os.environ | theirs, cwd=tmp_path, capture_output=True, text=True, timeout=100
    )
    assert (done.returncode, done.stderr) == (0, "")
    without, with_foldline = done.stdout.split("With foldline")
    assert "context_length_exceeded" in without and "dead" not in with_foldline
    assert re.search(rf"{RECALL} .*\n.*fold:.*(rb-\w+)\n.*It was \1\.", with_foldline)
    assert [path.name for path in tmp_path.iterdir()] == ["foldline.toml"]


def test_the_scripted_model_knows_only_what_it_is_sent():
    audit = task.Audit(5)
    question = {"role": "user", "content": task.QUESTION}
    log = {"role": "tool", "content": audit.read_log(task.KEY_HOST)}
    assert audit.key in reply_to([log, question], [RECALL])["content"]
    assert reply_to([question], [])["content"] == "I cannot see it any more."
    assert reply_to([question], [RECALL])["tool_calls"][0]["function"]["name"] == RECALL
