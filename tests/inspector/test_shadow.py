"""Shadow mode and the off header: foldline watches, or stands aside."""

import json

import pytest

from tests.agent import every_dialect, every_wire
from tests.endpoint import Call, call, refuse, reply
from tests.inspector.stored import SMALL, foldline
from tests.runs import RECALL, survey, surveyor

OFF = {"x-foldline": "off"}


@every_wire
@pytest.mark.parametrize("mode", ["shadow", "off"])
def test_requests_and_replies_pass_byte_for_byte(start, endpoint, tmp_path, dialect, stream, mode):
    endpoint.window = 100_000
    proxy = start(**SMALL, shadow=mode == "shadow", record=tmp_path / "trial")
    agent = surveyor(proxy, dialect, stream=stream, headers=OFF if mode == "off" else {})
    survey(agent, endpoint, range(10), lines=60)
    body = json.dumps(agent.body()).encode()
    endpoint.script(reply("Hm.", thinking="Let me see.", calls=[Call(RECALL), Call("survey")]))
    answer = agent.ask()
    proxy.stop()

    assert endpoint.requests[-1].raw == body and len(endpoint.requests) == 11
    assert "x-foldline" not in endpoint.requests[-1].headers
    lines = [json.loads(file.read_text()) for file in tmp_path.glob("trial/*/*")]
    assert answer.response.text == max(lines, key=lambda line: line["time"])["response"]["body"]


@every_dialect
def test_shadow_mode_foretells_what_foldline_then_sends(start, endpoint, tmp_path, dialect):
    endpoint.window, endpoint.chars_per_token = 100_000, 6
    shadow, real = start(**SMALL, shadow=True), start(**SMALL)
    for proxy in (shadow, real):
        survey(surveyor(proxy, dialect), endpoint, range(20))
        proxy.stop()

    assert sum(bool(report.checkpoints) for report in shadow.reports) > 1
    for foretold, happened in zip(shadow.reports, real.reports, strict=True):
        assert foretold.checkpoints == happened.checkpoints
        assert foretold.tokens_sent == pytest.approx(happened.tokens_sent, rel=0.05)
    listed = foldline("sessions", store=tmp_path / "foldline.db").stdout.splitlines()[1:]
    assert sorted("(shadow)" in row for row in listed) == [False, True]


@every_dialect
def test_shadow_mode_hands_on_the_endpoints_overflow(start, endpoint, dialect):
    agent = survey(surveyor(start(**SMALL, shadow=True), dialect), endpoint, [1], lines=400)
    through = agent.post()
    agent.url = endpoint.url
    direct = agent.post()
    assert (through.status_code, through.json()) == (400, direct.json())
    assert len(endpoint.overflows) == 2


@every_dialect
def test_the_header_holds_for_one_request_and_the_session_goes_on(start, endpoint, dialect):
    endpoint.window = 100_000
    agent = survey(surveyor(start(**SMALL), dialect), endpoint, range(10))
    folded = endpoint.requests[-1]
    aside = agent.fork()
    aside.headers |= OFF
    endpoint.script(refuse(418, b"as it came"))
    assert aside.post().content == b"as it came"
    assert RECALL not in endpoint.requests[-1].tools
    agent.ask()
    assert endpoint.requests[-1].extends(folded)


@every_wire
@pytest.mark.parametrize("mode", ["shadow", "off"])
def test_neither_lifts_the_path_guard(start, endpoint, dialect, stream, mode):
    proxy = start(**SMALL, shadow=mode == "shadow", read_write_paths=["/workspace"])
    headers = OFF if mode == "off" else {}
    agent = surveyor(proxy, dialect, stream=stream, headers=headers, tools=["write_file"])
    endpoint.script(*(call("write_file", path=p) for p in ("/elsewhere/a", "/workspace/a")))
    agent.ask()
    assert [each.arguments["path"] for each in agent.calls] == ["/workspace/a"]
