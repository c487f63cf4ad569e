"""`foldline serve` as a real process: `with Served(folder, url, "--workers", 2) as proxy`."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress

from tests.conftest import Proxy
from tests.redis_server import free_port, wait_until


class Served(Proxy):
    def __init__(self, folder, upstream, *flags, **settings):
        """Keywords become FOLDLINE_* variables."""
        super().__init__()
        self.port = free_port()
        self.origin = f"http://127.0.0.1:{self.port}"
        self._log = folder / f"foldline-{self.port}.log"
        settings = {"upstream": upstream, "store": folder / "foldline.db"} | settings
        named = {f"FOLDLINE_{name.upper()}": str(value) for name, value in settings.items()}
        command = [sys.executable, "-m", "foldline", "serve", "--port", self.port, *flags]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                map(str, command),
                env=os.environ | named | {"TMPDIR": str(folder)},
                cwd=folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def log(self):
        return self._log.read_text()

    def ready(self):
        wait_until(lambda: re.search("ready: .*\n", self.log) or self.process.poll(), 60)
        assert self.process.poll() is None, self.log
        return self
