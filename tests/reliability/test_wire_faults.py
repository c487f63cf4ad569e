"""An endpoint or an agent that breaks off, stalls or dawdles."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import httpx
import pytest

from tests.agent import CLIENT, Refused, every_dialect, every_wire
from tests.endpoint import Call, Gate, Raw, call, refuse, reply, say
from tests.redis_server import wait_until
from tests.reliability.promises import recall_all
from tests.runs import RECALL, page, survey, surveyor

LOOK_BACK = reply("Looking back. ", thinking="Hm.", calls=[call(RECALL, search="gate")])
FAULTS = {
    "reset before its headers": lambda: say("Hello there", reset_after=0),
    "reset in its text": lambda: say("Hello there", reset_after="Hello"),
    "stall before its headers": lambda: say("Hello there", gate=Gate()),
    "stall in its text": lambda: say("Hello there", gate=Gate(after="Hello")),
    "server error": lambda: refuse(500, "<h1>Oops</h1>"),
}


@every_wire
@pytest.mark.parametrize("in_a_hidden_round", [False, True], ids=["first round", "hidden round"])
def test_an_endpoints_fault_reaches_the_agent_as_an_error_and_its_retry_goes_on(
    start, endpoint, dialect, stream, in_a_hidden_round
):
    agent = survey(surveyor(start(read_timeout=0.5), dialect, stream=stream), endpoint, [0])
    before = endpoint.requests[-1]
    for name, fault in FAULTS.items():
        if not stream and "text" in name:
            continue
        endpoint.script(*[LOOK_BACK] * in_a_hidden_round, fault())
        with pytest.raises(Refused) as refused:
            agent.ask()
        has_begun = stream and (in_a_hidden_round or "text" in name)
        status = {"reset": 502, "stall": 504, "server": 500}[name.split()[0]]
        assert refused.value.status == (200 if has_begun else status), name
        assert RECALL not in refused.value.response.text
        assert "stall" not in name or endpoint.requests[-1].hung_up.wait(10)
    assert agent.ask().text == "ok"
    assert endpoint.invalid == [] and endpoint.requests[-1].extends(before)
    assert RECALL not in [each.name for each in endpoint.requests[-1].calls]


@every_dialect
@pytest.mark.parametrize("in_a_hidden_round", [False, True], ids=["first round", "hidden round"])
@pytest.mark.parametrize("events", [0, 1, 4])
def test_a_stream_that_ends_early_is_never_completed_for_the_agent(
    start, endpoint, dialect, in_a_hidden_round, events
):
    endpoint.script(*[LOOK_BACK] * in_a_hidden_round, say("One two three four", end_after=events))
    sent = surveyor(start(), dialect, stream=True).post().text
    endings = ("[DONE]", '"finish_reason":"', "response.completed", "message_stop", RECALL)
    assert not any(ending in sent for ending in endings)


@every_wire
def test_a_hidden_round_that_is_answered_with_a_web_page_is_an_error(
    start, endpoint, dialect, stream
):
    endpoint.script(LOOK_BACK, Raw(200, "<h1>Sign in</h1>", {"content-type": "text/html"}))
    response = surveyor(start(), dialect, stream=stream).post()
    assert "Sign in" in response.text and RECALL not in response.text


@every_dialect
def test_an_endpoint_that_does_not_speak_http_is_asked_once_and_gives_a_502(start, dialect):
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        proxy = start(upstream=f"http://127.0.0.1:{server.getsockname()[1]}/v1", window=9000)
        sending = pool.submit(surveyor(proxy, dialect).post)
        with server.accept()[0] as connection:
            server.close()
            connection.recv(1 << 16)
            connection.sendall(b"SSH-2.0-OpenSSH\r\n\r\n")
            assert sending.result().status_code == 502
    assert not proxy.report(0).passed


def test_keep_alives_do_not_hide_a_stalled_endpoint_for_ever(start, endpoint, monkeypatch):
    monkeypatch.setattr("foldline.server.relay.LONGEST_COVERED_SECONDS", 0.055)
    endpoint.script(say("Hello there", gate=Gate(after="Hello")))
    proxy, events = start(window=9000, keep_alive_seconds=0.01), []
    body = surveyor(proxy, stream=True).body()
    with (
        pytest.raises(httpx.ReadTimeout),
        CLIENT.stream("POST", f"{proxy.url}/chat/completions", json=body, timeout=2) as response,
    ):
        events.extend(islice(filter(None, response.iter_lines()), 50))
    assert "Hello" in "".join(events) and "Hello" not in events[-1]
    assert endpoint.requests[0].hung_up.wait(10)


def connected(proxy, agent, *, holding_back=0):
    """A socket that has sent the agent's request, and has little room for the response."""
    body, url = json.dumps(agent.body()).encode(), httpx.URL(agent.url + agent.form.path)
    headers = agent.headers | {"host": "x", "connection": "close", "content-length": len(body)}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.connect((url.host, url.port))
    client.sendall(
        f"POST {url.path} HTTP/1.1\r\n{head}\r\n".encode() + body[: -holding_back or None]
    )
    return client


def test_an_agent_that_leaves_in_mid_request_costs_nothing(start, endpoint, caplog):
    proxy = start()
    connected(proxy, surveyor(proxy), holding_back=10).close()
    assert proxy.report(0).status == 0
    assert endpoint.requests == [] and "Traceback" not in caplog.text


@every_dialect
def test_an_agent_that_left_in_a_hidden_round_can_ask_again(start, endpoint, dialect):
    proxy = start(window=3000)
    agent, gate = survey(surveyor(proxy, dialect, stream=True), endpoint, range(8)), Gate()
    endpoint.script(LOOK_BACK, reply(calls=[call(RECALL, search="more")], gate=gate))
    with connected(proxy, agent):
        gate.wait()
    first, hidden = endpoint.requests[-2:]
    assert hidden.hung_up.wait(10) and proxy.report(8)
    agent.ask()
    assert endpoint.requests[-2] is hidden and endpoint.requests[-1].raw == first.raw


def test_an_agent_that_reads_slowly_holds_back_its_endpoint_and_nobody_else(start, endpoint):
    """The reply is larger than all the socket buffers on its way."""
    proxy, words, end = start(), 400, Gate(after="Goodbye")
    endpoint.script(say(f" {'x' * 100_000}" * words + " Goodbye", gate=end))
    with connected(proxy, surveyor(proxy, stream=True)) as slow, slow.makefile("rb") as response:
        assert response.readline().startswith(b"HTTP/1.1 200")
        survey(surveyor(proxy), endpoint, range(20))
        assert not end.reached.is_set()
        end.open()
        rest = response.read()
    assert rest.count(b"x" * 1000) > words * 98 and b"[DONE]" in rest


@every_wire
def test_the_same_request_twice_at_once_gets_one_fold_and_two_futures(
    start, endpoint, dialect, stream, store
):
    proxies = [start(window=6000, store=store) for _ in range(2 if "://" in store else 1)]
    agent = survey(surveyor(proxies[0], dialect, stream=stream), endpoint, range(7))
    agent.headers["x-foldline-checkpoint"] = "1"
    twins, gate = [agent.fork(), agent.fork()], Gate()
    twins[1].url = proxies[-1].url
    for word in ("north", "south"):
        endpoint.script(reply(thinking=word, calls=[call(RECALL, search=word * 2)], gate=gate))
    endpoint.otherwise = lambda asked: reply(
        thinking="On.", calls=[Call("survey", asked.calls[-1].arguments)]
    )
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda twin: twin.ask(), twins)
        wait_until(lambda: len(endpoint.requests) == 9)
        gate.open()
        words = [answer.calls[0].arguments["search"] for answer in answers]
    assert endpoint.requests[7].raw == endpoint.requests[8].raw
    endpoint.otherwise = say("ok")
    for twin, own, other in zip(twins, words, words[::-1], strict=True):
        del twin.headers["x-foldline-checkpoint"]
        twin.results(page(99, 2)).fork().ask()
        recalls = [each.arguments for each in endpoint.requests[-1].calls if each.name == RECALL]
        assert recalls == [{"search": own}] and other not in endpoint.requests[-1].text
        assert recall_all(twin, endpoint)
    assert endpoint.invalid == []
