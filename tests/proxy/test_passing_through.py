import gzip
import json
import socket
from compression import zstd

import pytest

from foldline.engine.prompt import Prompt
from tests.agent import CLIENT, Refused, every_dialect, every_wire
from tests.endpoint import Gate, call, refuse, say
from tests.redis_server import free_port
from tests.runs import RECALL, survey, surveyor


@every_wire
def test_unknown_fields_headers_and_the_key_reach_the_endpoint(start, endpoint, dialect, stream):
    novelty = {"depth": [1.5, {"a": None}], "name": "é"}
    agent = surveyor(start(), dialect, stream=stream, novelty=novelty, headers={"x-new": "1"})
    agent.ask()
    [request] = endpoint.requests
    assert request.json["novelty"] == novelty
    assert agent.headers.items() <= dict(request.headers).items()


@every_wire
def test_the_endpoints_headers_arrive_once(start, endpoint, dialect, stream):
    headers = {"x-ratelimit-remaining-tokens": "9", "x-request-id": "req_1"}
    endpoint.script(call(RECALL, search="gate"), say("Hi.", headers=headers))
    response = surveyor(start(), dialect, stream=stream).ask().response
    assert {name: response.headers[name] for name in headers} == headers


@every_wire
def test_an_error_keeps_its_status_headers_and_body(start, endpoint, dialect, stream):
    endpoint.script(refuse(503, "<h1>Busy</h1>", {"retry-after": "3"}))
    response = surveyor(start(), dialect, stream=stream).post()
    assert (response.status_code, response.text) == (503, "<h1>Busy</h1>")
    assert response.headers["retry-after"] == "3"


@pytest.mark.parametrize("method", ["GET", "POST", "DELETE"])
def test_any_other_route_passes_with_its_query_and_body(start, endpoint, method):
    endpoint.route("/v1/files/a%2Fb", refuse(201, "made"))
    body = b"\x00\xff" * 50_000 if method == "POST" else b""
    response = CLIENT.request(method, f"{start().url}/files/a%2Fb?x=1&y=%20", content=body)
    [request] = endpoint.others
    assert (request.method, request.query, request.raw) == (method, "x=1&y=%20", body)
    assert (response.status_code, response.text) == (201, "made")


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{not json",
        b"[1, 2]",
        b'{"model": "m"}',
        b'{"model": "m", "messages": "hello"}',
        b'{"model": "m", "messages": [7]}',
        b'{"model": "m", "messages": [{"role": "martian", "content": 7}]}',
        b'{"model": "m", "messages": [{"role": "user", "content": "\xff"}]}',
        b'{"model": "m", "messages": [], "max_tokens": "many"}',
    ],
)
def test_a_body_that_foldline_cannot_understand_goes_as_it_came(start, endpoint, body):
    endpoint.route("/v1/chat/completions", refuse(422, "the endpoint's own words"))
    proxy = start()
    response = CLIENT.post(f"{proxy.url}/chat/completions", content=body)
    assert (response.status_code, response.text) == (422, "the endpoint's own words")
    assert endpoint.others[-1].raw == body
    assert "not_understood" in str(proxy.report(0))


def test_a_fault_in_foldline_does_not_stop_the_request(start, endpoint, monkeypatch, caplog):
    monkeypatch.setattr(Prompt, "render", lambda *_, **__: 1 / 0)
    assert surveyor(start()).ask().text == "ok"
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize(("coding", "pack"), [("zstd", zstd.compress), ("gzip", gzip.compress)])
def test_a_compressed_body_is_folded_like_any_other(start, endpoint, coding, pack):
    proxy = start(window=6000)
    agent = survey(surveyor(proxy, "responses"), endpoint, range(20))
    headers = agent.headers | {"content-encoding": coding}
    body = pack(json.dumps(agent.body()).encode())
    assert CLIENT.post(f"{proxy.url}/responses", content=body, headers=headers).status_code == 200
    assert RECALL in endpoint.requests[-1].tools
    assert "content-encoding" not in endpoint.requests[-1].headers


def test_a_websocket_attempt_is_told_to_use_http(start, endpoint):
    headers = {"connection": "Upgrade", "upgrade": "websocket"}
    assert CLIENT.get(f"{start().url}/responses", headers=headers).status_code == 426
    assert endpoint.others == []


@every_wire
def test_an_unreachable_endpoint_gives_a_502_that_names_the_cause(start, dialect, stream):
    upstream = f"http://127.0.0.1:{free_port()}/v1"
    with pytest.raises(Refused) as refused:
        surveyor(start(upstream=upstream), dialect, stream=stream).ask()
    body = refused.value.response.json()
    assert refused.value.status == 502
    assert upstream in body["error"]["message"] and "connect" in body["error"]["message"].lower()
    assert (body.get("type") == "error") is (dialect == "messages")


@every_dialect
@pytest.mark.parametrize("moment", ["before the first byte", "in mid-stream", "in a hidden round"])
def test_the_endpoint_is_released_when_the_agent_hangs_up(start, endpoint, dialect, moment):
    proxy = start()
    gate = Gate(after="Hello" if moment == "in mid-stream" else 0)
    if moment == "in a hidden round":
        endpoint.script(call(RECALL, search="gate"))
    endpoint.script(say("Hello there, world", gate=gate))
    agent = surveyor(proxy, dialect, stream=True)
    body = json.dumps(agent.body()).encode()
    path = {"chat": "chat/completions"}.get(dialect, dialect)
    with socket.create_connection(("127.0.0.1", int(proxy.origin.rpartition(":")[2]))) as client:
        head = f"POST /v1/{path} HTTP/1.1\r\nhost: x\r\nanthropic-version: 2023-06-01\r\n"
        client.sendall(f"{head}content-length: {len(body)}\r\n\r\n".encode() + body)
        gate.wait()
    assert endpoint.requests[-1].hung_up.wait(10)


def test_health_and_readiness_answer_without_the_endpoint(start, endpoint):
    origin = start().origin
    assert CLIENT.get(f"{origin}/healthz").status_code == 200
    assert CLIENT.get(f"{origin}/readyz").json() == {"status": "ready", "store": "up"}
    assert endpoint.others == []
