import logging
import socket
import sqlite3
from compression import zstd
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import httpx
import pytest

from foldline.engine.prompt import Prompt
from foldline.history import reference
from tests.agent import CLIENT, DIALECTS, every_dialect
from tests.endpoint import Call, Endpoint, call, refuse, reply, say
from tests.redis_server import RedisServer, free_port, wait_until
from tests.runs import RECALL, page, survey, surveyor

KEY, OPERATORS_KEY = "sk-canary-5f1d0c", "operator-canary-77"
ZSTD_FRAME = zstd.compress(b"")[:4]


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    if request.param == "sqlite":
        yield str(tmp_path / "shared.db")
    else:
        with RedisServer(tmp_path) as server:
            yield server


def all_in(store):
    """Every byte that the store holds, with its compressed records unpacked."""
    if isinstance(store, str):
        with closing(sqlite3.connect(store)) as db:
            fields = [
                field
                for row in db.execute("SELECT shelf, key, value FROM entries")
                for field in row
            ]
    else:
        keys = store.client.keys()
        fields = keys + [
            store.client.get(key) for key in keys if store.client.type(key) == b"string"
        ]
    fields = [field.encode() if isinstance(field, str) else field for field in fields]
    return b"\n".join(zstd.decompress(f[1:]) if f[1:5] == ZSTD_FRAME else f for f in fields)


def test_no_key_is_in_the_store_the_log_the_metrics_or_a_recording(
    store, start, endpoint, tmp_path, caplog, monkeypatch
):
    caplog.set_level(logging.DEBUG, "foldline")
    upstream, record = f"{endpoint.url}?key={OPERATORS_KEY}", tmp_path / "recordings"
    endpoint.window = 3000
    proxy = start(upstream=upstream, store=getattr(store, "url", store), record=record)
    for dialect in DIALECTS:
        agent = surveyor(proxy, dialect, key=KEY, headers={"api-key": KEY, "x-goog-api-key": KEY})
        survey(agent, endpoint, range(8))
        endpoint.script(
            call(RECALL, search="gate"), say("Hi."), refuse(401), say("", reset_after=0)
        )
        for _ in range(3):
            agent.post()
    for path in ("chat/completions", "files"):
        CLIENT.post(f"{proxy.url}/{path}?key={KEY}", json=surveyor(proxy).body())
    monkeypatch.setattr(Prompt, "render", lambda *_, **__: 1 / 0)
    agent.post()
    metrics = CLIENT.get(f"{proxy.origin}/metrics").content
    proxy.stop()
    stored, recorded = all_in(store), b"".join(map(Path.read_bytes, record.rglob("*.*")))
    assert (
        page(1).encode() in stored and b"mind the gate" in recorded and "Traceback" in caplog.text
    )
    for place in (stored, recorded, metrics, caplog.text.encode()):
        assert b"canary" not in place


@pytest.mark.parametrize(
    "answer",
    [
        None,
        b"",
        b"SSH-2.0-OpenSSH\r\n\r\n",
        b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\nzz\r\n",
        b"HTTP/1.1 200 OK\r\nx: %b\r\n\r\n" % (b"y" * 100_000),
    ],
    ids=["refused", "closed", "not http", "bad chunk", "long header"],
)
@pytest.mark.parametrize("path", ["chat/completions", "files"])
def test_an_error_on_the_way_to_the_endpoint_names_no_key(start, caplog, answer, path):
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        port = free_port() if answer is None else server.getsockname()[1]
        proxy = start(upstream=f"http://127.0.0.1:{port}/v1?code={OPERATORS_KEY}", window=9000)
        url, body = f"{proxy.url}/{path}?key={KEY}", surveyor(proxy).body()
        sending = pool.submit(CLIENT.post, url, json=body, headers={"authorization": KEY})
        if answer is not None:
            with server.accept()[0] as connection:
                server.close()
                connection.recv(1 << 16)
                connection.sendall(answer)
        with suppress(httpx.RemoteProtocolError):  # a relayed body had begun
            assert sending.result().status_code == 502 and "canary" not in sending.result().text
    assert proxy.report(0) and "canary" not in caplog.text


def told(agent, endpoint, *recalls):
    """What the model is told when it makes these recalls."""
    endpoint.script(reply(calls=[Call(RECALL, arguments) for arguments in recalls]))
    agent.ask()
    return [result.text for result in endpoint.requests[-1].results[-len(recalls) :]]


def by_reference_and_by_search(number):
    return {"ref": reference(page(number).encode())}, {"search": page(number)[:60]}


@pytest.mark.parametrize(
    ("store", "dialect"),
    [("sqlite", "chat"), ("redis", "responses"), ("redis", "messages")],
    indirect=["store"],
)
def test_another_key_is_treated_the_same_whether_or_not_its_guess_is_stored(
    store, start, endpoint, dialect
):
    def guesser_sees(proxy):
        agent = surveyor(proxy, dialect, key="sk-b")
        answers = told(agent, endpoint, *by_reference_and_by_search(1))
        sent = endpoint.requests[-2].raw
        return answers, sent, agent.answers[-1].response.headers["x-foldline-tokens-sent"]

    settings = {"window": 3000, "store": getattr(store, "url", store)}
    before = guesser_sees(start(**settings))
    owners = start(**settings)
    survey(surveyor(owners, dialect, key="sk-a"), endpoint, range(8))
    wait_until(lambda: page(1).encode() in all_in(store))
    assert guesser_sees(owners) == before
    assert page(1)[:60] not in "".join(before[0])


@pytest.mark.parametrize("shared", [{}, {"authorization": "Bearer unused"}])
def test_a_key_in_the_query_makes_a_tenant_too(start, shared):
    proxy = start()
    for key in "ab":
        body = surveyor(proxy).body()
        CLIENT.post(f"{proxy.url}/chat/completions?key={key}", json=body, headers=shared)
    assert proxy.report(0).tenant != proxy.report(1).tenant


def test_a_cookie_for_one_caller_is_not_sent_for_another(start, endpoint):
    proxy = start(upstream=endpoint.url.replace("127.0.0.1", "localhost"))
    endpoint.script(say("Hi.", headers={"set-cookie": "login=first"}))
    for key in ("sk-a", "sk-b"):
        body, headers = surveyor(proxy).body(), {"authorization": key}
        httpx.post(
            f"{proxy.url}/chat/completions",
            json=body,
            headers=headers,
            verify=False,
            trust_env=False,
        )
    assert [request.headers.get("cookie") for request in endpoint.requests] == [None, None]


def neighbours(proxy, dialect, keyed, systems=(None, None)):
    agents = [surveyor(proxy, dialect, system=system) for system in systems]
    for agent in agents if not keyed else ():
        agent.headers = {k: v for k, v in agent.headers.items() if "test-key" not in v}
    return agents


shared_key_or_none = pytest.mark.parametrize("keyed", [True, False], ids=["one key", "no key"])


@every_dialect
@shared_key_or_none
def test_callers_of_one_tenant_cannot_search_each_others_conversations(
    start, endpoint, dialect, keyed
):
    owner, other = neighbours(start(window=3000), dialect, keyed)
    survey(owner, endpoint, range(8))
    _, search = by_reference_and_by_search(1)
    assert search["search"] in told(owner, endpoint, search)[0]
    assert "nothing in this conversation" in told(other, endpoint, search)[0]


@every_dialect
@pytest.mark.parametrize(("keyed", "restarted"), [(True, False), (False, True)])
def test_the_same_opening_and_reply_bring_nobody_the_hidden_rounds_under_other_instructions(
    start, endpoint, dialect, keyed, restarted
):
    proxy = start(task_board=True)
    owner, other = neighbours(proxy, dialect, keyed, ["The code is 7741.", "Be brief."])
    note = call("foldline_board", action="add", descriptions=["Use 7741."])
    endpoint.script(reply(thinking="So, 7741.", calls=[call(RECALL, search="7741"), note]))
    endpoint.otherwise = say("Ready.")
    owner.ask()
    owner.url = other.url = start(task_board=True).url if restarted else proxy.url
    for _ in range(2):
        owner.ask("Go on.")
        assert "So, 7741." in endpoint.requests[-1].text
    endpoint.script(call("foldline_board", action="add", descriptions=["Mine."]))
    for _ in range(3):
        other.extend([{"role": "assistant", "content": "Ready."}]).user("Go on.").fork().ask()
        assert "7741" not in endpoint.requests[-1].text
    assert endpoint.invalid == []


@pytest.mark.parametrize("proof", ["a result", "a random id"])
def test_a_caller_whose_instructions_change_keeps_its_hidden_rounds_once_it_is_unmistakable(
    start, endpoint, proof
):
    agent = surveyor(start(), system="It is noon.")
    survey(agent, endpoint, range(proof == "a result"))
    onward = Call("survey", id="call_8Hq2LmZx0aT4bNc7Vd" if proof == "a random id" else "call_0")
    endpoint.script(call(RECALL, search="private thought"), reply(calls=[onward]))
    agent.ask()
    agent.results("Done.")
    for hour in ("one", "two"):
        agent.history[0]["content"] = f"It is {hour}."
        agent.ask("Go on.")
        assert "private thought" in endpoint.requests[-1].text


@pytest.mark.parametrize(
    "target",
    [
        "http://{other}/v1/chat/completions",
        "//{other}/v1/chat/completions",
        "/@{other}/v1/chat/completions",
        "/\\{other}/v1/files",
        "/v1/../..//{other}/v1/files",
        "/v1/chat/completions?url=http://{other}#@{other}",
        "/v1/chat/completions",
    ],
)
def test_a_request_cannot_choose_the_host(start, endpoint, target):
    with Endpoint() as other:
        proxy, host = start(window=9000), other.origin.removeprefix("http://")
        names = ("host", "x-forwarded-host", "x-foldline-upstream", "x-original-url", "forwarded")
        headers = dict.fromkeys(names, host)
        body = surveyor(proxy, base_url=other.url, api_base=other.url).body()
        path = {"target": target.format(other=host).encode()}
        CLIENT.post(proxy.origin, json=body, headers=headers, extensions=path)
        assert other.requests == other.others == []
    [request] = endpoint.requests + endpoint.others
    assert request.headers["host"] == endpoint.origin.removeprefix("http://")


def test_a_redirect_is_the_agents_to_follow(start, endpoint):
    with Endpoint() as other:
        endpoint.script(refuse(307, "", {"location": f"{other.url}/chat/completions"}))
        assert surveyor(start()).post().status_code == 307
        assert other.requests == []
