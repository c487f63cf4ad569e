"""The Dockerfile's own steps, carried out in a clean folder, since tests have no Docker engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil
import pytest

from tests.agent import Agent
from tests.deploy.support import ROOT, output_of, running
from tests.redis_server import free_port, require, wait_until

AS_ROOT = os.geteuid() == 0
# Resolved, since a link to it may lie in root's home, where no other user can follow it.
PYTHON = os.path.realpath(sys.executable)


class Image:
    """Each stage gets a folder for a root. The machine stands in for the base image and its uv."""

    def __init__(self, root):
        self.root, self.said = root, {}
        self._allowed = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
        for step, text in re.findall(r"^([A-Z]+) (.+)", (ROOT / "Dockerfile").read_text(), re.M):
            self.said[step] = text
            getattr(self, f"_{step.lower()}", str)(
                re.sub(r"(?<=[ =])(?=/)|^(?=/)", str(root), text)
            )

    def _from(self, _):
        self.env = {}
        if self.root.exists():
            self.root.rename(self.root.with_name("build"))
        self.root.mkdir()
        self._folder = self.root

    def _env(self, text):
        self.env |= dict(pair.split("=") for pair in text.replace("$PATH", os.defpath).split())

    def _workdir(self, path):
        self._folder = Path(path)
        self._folder.mkdir()

    def _copy(self, text):
        *sources, target = text.split()
        if sources[0] == "--from=build":
            Path(sources[1].replace(str(self.root), f"{self.root.parent}/build")).rename(target)
            return
        for source in sources:
            assert source in self._allowed
            copy = shutil.copytree if (ROOT / source).is_dir() else shutil.copy
            copy(ROOT / source, self._folder / target)

    def _run(self, command):
        if command.startswith("pip install"):
            return
        command = command if AS_ROOT else re.sub(r"-[og] \d+ ", "", command)
        output_of("sh", "-c", command, cwd=self._folder, **self.env, UV_PYTHON=PYTHON)

    def container(self, **variables):
        """Options for a process that is not root, and can write only to the image's volume."""
        user, group = map(int, self.said["USER"].split(":"))
        env = self.env | {"HOME": str(self.root), "FOLDLINE_HOST": "127.0.0.1"} | variables
        who = {"user": user, "group": group, "extra_groups": []} if AS_ROOT else {}
        return {"env": env, "cwd": self.root} | who

    @property
    def command(self):
        return json.loads(self.said["ENTRYPOINT"]) + json.loads(self.said["CMD"])

    def is_healthy(self, container):
        check = json.loads(self.said["HEALTHCHECK"].partition(" CMD ")[2])
        return subprocess.run(check, capture_output=True, **container).returncode == 0


@pytest.fixture(scope="module")
def image():
    require("uv")
    with TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        image = Image(Path(folder, "root"))
        shutil.rmtree(Path(folder, "build"))
        image.root.chmod(0o555)
        yield image


def test_the_image_serves_without_root_and_passes_its_health_check(image, endpoint):
    port = free_port()
    container = image.container(FOLDLINE_UPSTREAM=endpoint.url, FOLDLINE_PORT=str(port))
    assert not image.is_healthy(container)
    with running(*image.command, **container) as process:
        wait_until(lambda: process.poll() or image.is_healthy(container))
        assert psutil.Process(process.pid).uids().effective != 0
        assert Agent(f"http://127.0.0.1:{port}/v1").ask("Hello.").text == "ok"
        ready = httpx.get(f"http://127.0.0.1:{port}/readyz", trust_env=False)
        assert ready.json()["store"] == "up"
        process.terminate()
        assert process.wait(20) == 0
    assert (image.root / "data/foldline/foldline.db").exists()
    assert not list(image.root.glob("app/lib/*/site-packages/pytest"))


def test_the_image_does_not_start_without_an_upstream(image):
    container = image.container(FOLDLINE_UPSTREAM="", FOLDLINE_PORT="0")
    done = subprocess.run(image.command, capture_output=True, text=True, timeout=30, **container)
    assert done.returncode == 2 and "set FOLDLINE_UPSTREAM" in done.stderr
