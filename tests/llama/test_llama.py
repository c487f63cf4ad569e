"""foldline in front of a server that we did not write: llama.cpp, with SmolLM2-135M-Instruct.

`scripts/llama` installs both and runs this. The model is too small to call tools, so the tests
write the calls; the tokenizer, the chat template, the usage and the refusals are the server's own.
"""

import os
import random
import socket
import subprocess
import time

import httpx
import pytest

from tests.agent import CLIENT, Agent, events_of, every_dialect, every_wire

CONTEXT = 2048
TOKENS_PER_TURN = 240  # by the server's count
OUTPUT_LIMIT = {"chat": "max_tokens", "responses": "max_output_tokens", "messages": "max_tokens"}


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "--model", os.environ["LLAMA_MODEL"], "--port", str(port)]
    command += ["--ctx-size", str(CONTEXT), "--parallel", "1", "--threads", "1", "--offline"]
    log = tmp_path_factory.mktemp("llama") / "server.log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            while not is_healthy(f"http://127.0.0.1:{port}"):
                assert server.poll() is None, log.read_text()
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def is_healthy(origin):
    try:
        return CLIENT.get(f"{origin}/health").is_success
    except httpx.TransportError:
        return False


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    monkeypatch.setattr(CLIENT, "timeout", 300)


def agent_at(url, dialect, stream=False):
    limits = {OUTPUT_LIMIT[dialect]: 4, "temperature": 0}
    return Agent(url, dialect, stream=stream, tools=["read_meter"], model="smollm2", **limits)


def read_meter(agent, number, readings=12):
    """SmolLM2 spends a token on each digit, where foldline's vocabulary takes three at a time."""
    dice = random.Random(number)
    text = "\n".join(str(dice.randrange(10**17, 10**18)) for _ in range(readings))
    function = {"name": "read_meter", "arguments": f'{{"meter": {number}}}'}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    result = {"role": "tool", "tool_call_id": call["id"], "content": text}
    agent.extend([{"role": "assistant", "tool_calls": [call]}, result])


@every_dialect
def test_the_window_is_read_from_the_server(start, llama, dialect):
    proxy = start(upstream=llama)
    answer = agent_at(proxy.url, dialect).ask("What is the capital of France?")
    assert answer.text.startswith("The capital of France")
    assert (proxy.report(0).window, proxy.report(0).window_source) == (CONTEXT, "llama.cpp")


@every_dialect
def test_calibration_holds_the_window_against_a_foreign_tokenizer(start, llama, dialect):
    proxy = start(upstream=llama)
    agent = agent_at(proxy.url, dialect, stream=True).user(f"Read the meters, in {dialect}.")
    for turn in range(2 * CONTEXT // TOKENS_PER_TURN):
        read_meter(agent, turn)
        assert agent.post().status_code == 200
        report = proxy.report(turn)
        print(f"{report}; ratio {report.ratio:.2f}, counted by the server {report.usage[0].prompt}")
    assert any(report.checkpoints for report in proxy.reports)
    assert max(report.ratio for report in proxy.reports) > 1.3
    assert not any(report.events["overflows"] for report in proxy.reports)
    agent.url = llama
    assert agent.post().status_code == 400


@every_wire
def test_an_overflow_is_recovered_from_unseen(start, llama, dialect, stream):
    """foldline is told too large a window, so it hears of the true one from a refusal."""
    agent = agent_at(llama, dialect, stream).user("Read the meters.")
    for number in range(10):
        read_meter(agent, number)
    assert agent.post().status_code == 400

    proxy = start(upstream=llama, window=4 * CONTEXT)
    agent.url = proxy.url
    response, report = agent.post(), proxy.report(0)
    print(report)
    assert response.status_code == 200
    assert not stream or not any("error" in event for event in events_of(response.content))
    assert report.events["overflows"] >= 1
    assert 0 < report.usage[-1].prompt < CONTEXT and report.usage[-1].output > 0
