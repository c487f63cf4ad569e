"""Digests that a model writes."""

import sqlite3
from compression import zstd
from contextlib import closing, suppress

import pytest

from foldline.engine import summary
from foldline.settings import BadSetting, load_settings
from tests.endpoint import Endpoint, Gate, call, refuse, say
from tests.guards.research import Researcher, hits, reported, search, some_wires, visits

SUMMARY = "The moon makes the tides."


@pytest.fixture
def writer():
    with Endpoint() as writer:
        writer.otherwise = say(SUMMARY)
        yield writer


@pytest.fixture
def summarising(start, writer):
    own = {"summary_model": "small", "summary_upstream": writer.url, "summary_key": "writer-key"}
    return lambda **settings: start(policy="explicit", **own | settings)


def folded(proxy, endpoint, dialect="chat", **options):
    """An agent whose last turn began with a checkpoint."""
    agent = Researcher(proxy, dialect, **options)
    agent.steps(endpoint, *visits(1), search("spring tides"), *visits(12, start=1))
    endpoint.script(search("waves"))
    agent.step_after_a_fold()
    return agent


@some_wires
def test_a_model_writes_the_digest_from_the_real_turns(
    summarising, endpoint, writer, dialect, stream
):
    proxy = summarising()
    agent = folded(proxy, endpoint, dialect, stream=stream)
    [asked], first = writer.requests, endpoint.requests[-1]
    assert asked.json["model"] == "small" and hits("spring tides") in asked.text
    assert SUMMARY in first.text and reported(proxy, "summaries", turns=15) == 1
    agent.url = summarising().url
    agent.step()
    assert endpoint.requests[-1].extends(first) and len(writer.requests) == 1
    assert not endpoint.invalid


def test_orders_and_the_newest_step_stay_beside_a_summary(summarising, endpoint):
    folded(summarising(), endpoint, system="Be brief.")
    last = endpoint.requests[-1]
    assert last.orders == ["Be brief.", "Find out about the sea."] and SUMMARY in last.text
    assert last.results[-1].text == hits("page site-12", 40)


def test_queries_commands_and_paths_that_a_summary_leaves_out_are_added_verbatim(
    summarising, endpoint
):
    tools = {"bash": lambda command: "Built.", "read": lambda path: "Empty."}
    agent = Researcher(summarising(), tools=tools)
    made = search("spring tides"), call("bash", command="make -C 'a b'"), call("read", path="x/y")
    agent.steps(endpoint, *visits(1), *made, *visits(12, start=1)).step_after_a_fold()
    [digest] = (each.text for each in endpoint.requests[-1].results if SUMMARY in each.text)
    assert all(words in digest for words in ("spring tides", "make -C 'a b'", "x/y"))


def test_each_key_goes_to_its_own_host_only(summarising, endpoint, writer):
    folded(summarising(summary_key="writer-key\n"), endpoint)
    assert writer.requests[0].headers["authorization"] == "Bearer writer-key"
    assert "test-key" not in str(writer.requests[0].headers.raw)
    assert not any("writer-key" in str(r.headers.raw) for r in endpoint.requests + endpoint.others)


def test_a_redirect_is_not_followed(summarising, endpoint, writer):
    writer.script(refuse(307, b"", {"location": f"{endpoint.url}/chat/completions"}))
    folded(summarising(), endpoint)
    assert {request.json["model"] for request in endpoint.requests} == {"test-model"}


@pytest.mark.parametrize(
    "fault",
    [
        refuse(401, "writer-key is wrong"),
        refuse(200, "<html>"),
        say(""),
        say(SUMMARY, cut_short=True),
        say(SUMMARY * 2000),
        say(SUMMARY, gate=Gate()),
    ],
    ids=["refused", "unreadable", "empty", "cut short", "no smaller", "time-out"],
)
def test_without_a_good_summary_the_mechanical_digest_stands(
    start, summarising, endpoint, writer, fault, caplog, tmp_path
):
    folded(start(policy="explicit", store=str(tmp_path / "plain.db")), endpoint)
    mechanical = endpoint.requests[-1].results[0].text.partition("\n")[2]
    writer.script(fault)
    proxy = summarising(summary_timeout=1 if getattr(fault, "gate", None) else 60)
    folded(proxy, endpoint)
    assert endpoint.requests[-1].results[0].text.partition("\n")[2] == mechanical
    assert len(writer.requests) == reported(proxy, "summary_failures", turns=15) == 1
    assert "mechanical digest stands" in caplog.text and "writer-key" not in caplog.text


@pytest.mark.parametrize("errors", [2, 3])
def test_a_transient_error_is_retried_twice(summarising, endpoint, writer, errors, monkeypatch):
    monkeypatch.setattr(summary, "PAUSES", [0 for _ in summary.PAUSES])
    writer.script(*[refuse(429), refuse(503), refuse(500)][:errors])
    folded(summarising(), endpoint)
    assert len(writer.requests) == 3
    assert (SUMMARY in endpoint.requests[-1].text) == (errors == 2)


def test_the_retries_share_one_deadline(summarising, endpoint, writer):
    writer.otherwise = refuse(503)
    folded(summarising(summary_timeout=sum(summary.PAUSES) / 2), endpoint)
    assert len(writer.requests) < 3 and SUMMARY not in endpoint.requests[-1].text


def test_a_long_run_is_cut_to_the_summary_models_window(summarising, endpoint, writer):
    writer.window = 2000
    folded(summarising(summary_window=2000), endpoint)
    assert SUMMARY in endpoint.requests[-1].text and not writer.overflows


def test_no_summary_is_asked_for_in_shadow_mode(summarising, endpoint, writer):
    folded(summarising(shadow=True), endpoint)
    assert not writer.requests


@pytest.mark.parametrize("archive", [True, False])
def test_a_summary_is_stored_only_with_the_archive(summarising, endpoint, tmp_path, archive):
    proxy = summarising(archive=archive)
    folded(proxy, endpoint).step()
    assert SUMMARY in endpoint.requests[-1].text
    proxy.stop()
    assert (SUMMARY.encode() in everything_in(tmp_path / "foldline.db")) is archive


def everything_in(path):
    with closing(sqlite3.connect(path)) as file:
        tables = [
            name for [name] in file.execute("select name from sqlite_master where type='table'")
        ]
        cells = [
            cell for name in tables for row in file.execute(f"select * from {name}") for cell in row
        ]
    found = [cell for cell in cells if isinstance(cell, bytes)]
    for record in list(found):
        with suppress(zstd.ZstdError):
            found.append(zstd.decompress(record[1:]))
    return b"".join(found)


def test_a_summary_model_needs_an_endpoint_of_its_own():
    with pytest.raises(BadSetting, match="summary_upstream"):
        load_settings(summary_model="small")
