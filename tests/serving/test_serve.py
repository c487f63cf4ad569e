import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from tests.agent import Agent, Refused
from tests.endpoint import Gate, reply
from tests.process import Served
from tests.redis_server import RedisServer, wait_until

one_or_two = pytest.mark.parametrize("workers", [1, 2])


def accepts(proxy):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", proxy.port)) == 0


def workers_of(proxy):
    return list(filter(is_a_worker, psutil.Process(proxy.process.pid).children()))


def is_a_worker(process):
    try:
        return "spawn_main" in " ".join(process.cmdline())
    except psutil.NoSuchProcess:  # a zombie too
        return False


def on_a_new_connection(proxy, model="gpt-5"):
    agent = Agent(proxy.url, model=model, headers={"connection": "close"})
    assert agent.ask("Hello.").text == "ok"


@one_or_two
def test_sigterm_closes_the_port_and_lets_a_stream_finish(workers, endpoint, tmp_path):
    gate = Gate(after="Hello")
    endpoint.script(reply(text="Hello world", gate=gate))
    with Served(tmp_path, endpoint.url, workers=workers) as proxy, ThreadPoolExecutor() as pool:
        answer = pool.submit(Agent(proxy.ready().url, stream=True).ask, "Hi.")
        gate.wait()
        proxy.process.terminate()
        wait_until(lambda: not accepts(proxy))
        gate.open()
        assert answer.result().text == "Hello world"
        assert proxy.process.wait(20) == 0
        assert "Traceback" not in proxy.log
        assert not list(tmp_path.glob("foldline-metrics-*"))


def test_a_stream_that_outlasts_the_drain_ends_in_an_error(endpoint, tmp_path):
    gate = Gate(after="Hello")
    endpoint.script(reply(text="Hello world", gate=gate))
    with Served(tmp_path, endpoint.url, drain_seconds=0) as proxy, ThreadPoolExecutor() as pool:
        answer = pool.submit(Agent(proxy.ready().url, stream=True).ask, "Hi.")
        gate.wait()
        proxy.process.terminate()
        with pytest.raises((Refused, httpx.TransportError)):
            answer.result()
        assert proxy.process.wait(20) == 0
        assert "Traceback" not in proxy.log


def test_the_port_accepts_only_once_the_proxy_is_ready(endpoint, tmp_path):
    """A store that does not answer holds the start up, and then shows in the log."""
    with RedisServer(tmp_path, password="hunter2") as redis:
        redis.freeze()
        store = f"redis://:hunter2@127.0.0.1:{redis.port}/0?password=hunter2"
        with Served(tmp_path, f"{endpoint.url}?key=hunter2", store=store) as proxy:
            wait_until(lambda: accepts(proxy))
            assert "the store is down" in proxy.log
            line = f"ready: set OPENAI_BASE_URL={proxy.url} (upstream {endpoint.url}, store "
            assert f"{line}{redis.url}/0)\n" in proxy.ready().log
            assert "hunter2" not in proxy.log


def test_metrics_count_every_worker_even_one_that_died(endpoint, tmp_path):
    with Served(tmp_path, endpoint.url, "--workers", 2) as proxy:
        assert proxy.ready().log.count("2 workers") == 1
        first, second = workers_of(proxy)
        for idle in (first, second):
            idle.suspend()
            on_a_new_connection(proxy)
            on_a_new_connection(proxy, model="unlisted")
            idle.resume()
        wait_until(lambda: proxy.metric("foldline_unpriced_turns_total") == 2)
        prompt = endpoint.requests[0].tokens
        paid = proxy.metric("foldline_cost_dollars_total", bill="with")
        assert paid > 0 and proxy.metric("foldline_tokens_billed_total") == 4 * prompt

        first.kill()
        wait_until(lambda: len(workers_of(proxy)) == 2 and first not in workers_of(proxy))
        on_a_new_connection(proxy, model="unlisted")
        wait_until(lambda: proxy.metric("foldline_turns_total") == 5)
        assert proxy.metric("foldline_cost_dollars_total", bill="with") == paid
        assert proxy.metric("foldline_store_up") == 1


def test_workers_leave_when_their_supervisor_is_killed(endpoint, tmp_path):
    with Served(tmp_path, endpoint.url, workers=2) as proxy:
        assert accepts(proxy.ready())
        proxy.process.kill()
        wait_until(lambda: not accepts(proxy))


@one_or_two
def test_ctrl_c_stops_it_quietly(workers, endpoint, tmp_path):
    with Served(tmp_path, endpoint.url, workers=workers) as proxy:
        wait_until(lambda: "inspector: " in proxy.log, 60)
        before = proxy.log
        os.killpg(proxy.process.pid, signal.SIGINT)
        assert proxy.process.wait(20) in (0, 130)
        assert proxy.log.strip() == before.strip()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("workers", {"workers": 0}),
        ("drain_seconds", {"drain_seconds": "soon"}),
        ("store", {"workers": 2, "store": "redis:/nowhere"}),
    ],
)
def test_a_bad_setting_stops_the_start_with_one_line(name, settings, endpoint, tmp_path):
    with Served(tmp_path, endpoint.url, **settings) as proxy:
        assert proxy.process.wait(60) == 2
        assert proxy.log.startswith(f"foldline: setting {name}:") and proxy.log.count("\n") == 1
