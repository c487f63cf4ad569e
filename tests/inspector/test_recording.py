"""`--record`."""

import base64
import gzip
import json
import resource
import stat
from importlib.metadata import version

import pytest

from foldline.settings import BadSetting
from tests.agent import CLIENT, Agent, every_wire
from tests.endpoint import call, refuse, reply, say
from tests.process import Served
from tests.redis_server import RedisServer, free_port, wait_until
from tests.runs import RECALL, page, survey, surveyor


def lines_in(folder):
    files = folder.glob("*/*.jsonl")
    lines = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    return sorted(lines, key=lambda line: line["time"])


@every_wire
def test_every_round_and_refusal_is_kept_as_it_was_sent(start, endpoint, tmp_path, dialect, stream):
    endpoint.window, folder = 3000, tmp_path / "trial"
    proxy = start(window=6000, policy="budget_pressure", record=folder)
    agent = survey(surveyor(proxy, dialect, stream=stream), endpoint, range(10))
    endpoint.script(call(RECALL, search="half \ud83d é"), say("Finished"))
    agent.ask()
    proxy.stop()

    lines = lines_in(folder)
    assert endpoint.overflows
    assert [(x["request"]["body"].encode(), x["response"]["status"]) for x in lines] == [
        (request.raw, request.status) for request in endpoint.requests
    ]
    assert [(line["turn"], line["round"]) for line in lines[-2:]] == [(11, 1), (11, 2)]
    assert RECALL in lines[-2]["response"]["body"] and "Finished" in lines[-1]["response"]["body"]
    for line in lines:
        assert (line["session"], line["version"]) == (proxy.reports[0].session, version("foldline"))
        assert line["settings"]["policy"] == "budget_pressure" and line["response"]["complete"]
    modes = {stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.rglob("*")]}
    assert modes == {0o700, 0o600}


def test_no_key_is_recorded_from_wherever_it_comes(start, endpoint, tmp_path):
    key = "sk-SECRET-of-the-agent"
    with RedisServer(tmp_path, password="SECRET") as redis:
        proxy = start(
            record=tmp_path / "trial",
            upstream=f"{endpoint.url}?code=SECRET",
            store=redis.url.replace("//", "//:SECRET@"),
            admin_token="SECRET-of-the-admin",
            summary_model="small",
            summary_upstream=f"{endpoint.url}?key=SECRET",
            summary_key="SECRET",
        )
        agent = Agent(proxy.url, key=key, headers={"x-gateway": "SECRET", "cookie": "a=SECRET"})
        endpoint.script(refuse(401, {"error": f"Bad key: {key}"}, {"set-cookie": "b=SECRET"}))
        assert key in agent.user(f"OPENAI_API_KEY={key}").post().text
        proxy.stop()
    [line] = lines_in(tmp_path / "trial")
    assert "SECRET" not in json.dumps(line)
    assert "Bad key: [redacted]" in line["response"]["body"]


def test_a_request_that_passes_through_is_kept_in_its_own_coding(start, endpoint, tmp_path):
    proxy = start(record=tmp_path / "trial")
    body = gzip.compress(json.dumps(Agent(proxy.url).user("Hello").body()).encode())
    headers = {"x-foldline": "off", "content-encoding": "gzip"}
    response = CLIENT.post(f"{proxy.url}/chat/completions", content=body, headers=headers)
    proxy.stop()
    [line] = lines_in(tmp_path / "trial")
    assert (line["passed"], line["response"]["body"]) == ("switched_off", response.text)
    assert base64.b64decode(line["request"]["body_base64"]) == body


def test_a_reply_that_broke_off_or_never_came_is_marked_so(start, endpoint, tmp_path):
    endpoint.script(reply("One two three", reset_after="two"))
    for upstream in (endpoint.url, f"http://127.0.0.1:{free_port()}/v1"):
        proxy = start(record=tmp_path / "trial", upstream=upstream, window=8000)
        Agent(proxy.url, stream=True).user("Count.").post()
        proxy.stop()
    broken, unanswered = lines_in(tmp_path / "trial")
    assert broken["response"]["complete"] is False and unanswered["response"] is None


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_disk_with_no_room_fails_no_turn_and_keeps_no_half_of_one(endpoint, tmp_path):
    folder = tmp_path / "trial"
    with Served(tmp_path, endpoint.url, "--record", folder, window=1_000_000) as proxy:
        proxy.ready()
        resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (200_000, 200_000))
        assert Agent(proxy.url).ask(page(1, 5000)).text == "ok"
        wait_until(lambda: "turns are going unrecorded" in proxy.log)
        assert Agent(proxy.url).ask("A short one.").text == "ok"
        wait_until(lambda: "being recorded again" in proxy.log)
    assert [file.suffix for file in folder.glob("*/*")] == [".jsonl"]


def test_a_folder_that_cannot_be_made_stops_the_start(start, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(BadSetting, match="setting record: cannot make"):
        start(record=tmp_path / "taken")
