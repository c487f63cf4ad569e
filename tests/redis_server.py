"""A real redis-server on a free loopback port, for tests to use and to break.

with RedisServer(tmp_path) as server:
    store = open_store(server.url, 60)
    server.freeze()
"""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

HOST = "127.0.0.1"


def require(program):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


class RedisServer:
    """Keeps nothing on disk, so a restart empties it. `options` are redis-server's own."""

    def __init__(self, folder, *options, password=None):
        require("redis-server")
        self.port = free_port()
        self.url = f"redis://{HOST}:{self.port}"
        self.client = redis.Redis(
            HOST, self.port, password=password, protocol=2, retry=Retry(NoBackoff(), 1)
        )
        self._log = folder / f"redis-{self.port}.log"
        self._command = ["redis-server", "--bind", HOST, "--port", self.port, "--dir", folder]
        self._command += ["--save", "", "--requirepass", password or "", *options]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with self._log.open("a") as log:
            self._process = subprocess.Popen(map(str, self._command), stdout=log, stderr=log)
        wait_until(self._answers)

    def kill(self):
        self.client.close()
        self._process.kill()
        self._process.wait()

    def restart(self):
        self.kill()
        self.start()

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def flush(self):
        self.client.flushall()

    def fill(self):
        self.client.config_set("maxmemory", 1)

    def make_room(self):
        self.client.config_set("maxmemory", 0)

    def _answers(self):
        assert self._process.poll() is None, self._log.read_text()
        with suppress(redis.ConnectionError):
            return self.client.ping()
        return False


@contextmanager
def redis_cluster(folder, size=3):
    """Yield the nodes of a cluster that is ready. The URL of any of them leads to it."""
    with ExitStack() as stack:
        nodes = []
        for number in range(size):
            bus = free_port()
            options = ["--cluster-enabled", "yes", "--cluster-port", bus]
            options += ["--cluster-config-file", f"nodes-{number}.conf"]
            node = stack.enter_context(RedisServer(folder, *options))
            slots = range(16384 * number // size, 16384 * (number + 1) // size)
            node.client.execute_command("CLUSTER ADDSLOTS", *slots)
            for other in nodes:
                other.client.execute_command("CLUSTER MEET", HOST, node.port, bus)
            nodes.append(node)
        wait_for_cluster(nodes)
        yield nodes


def wait_for_cluster(nodes):
    wait_until(lambda: all(node.client.cluster("INFO")["cluster_state"] == "ok" for node in nodes))
