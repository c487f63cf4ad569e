"""What is stored of a session, with the archive on and off."""

import json

import pytest

from tests.agent import Refused, every_dialect
from tests.endpoint import call, refuse, say
from tests.inspector.stored import SMALL, foldline, holds, line_of, records
from tests.runs import RECALL, TASK, page, recalled, refs_in, survey, surveyor


@every_dialect
def test_whatever_the_model_no_longer_sees_is_in_the_archive(start, endpoint, tmp_path, dialect):
    proxy, store = start(**SMALL), tmp_path / "foldline.db"
    survey(surveyor(proxy, dialect), endpoint, range(20)).ask()
    proxy.stop()
    gone = [page(n) for n in range(20) if page(n) not in endpoint.requests[-1].text]
    assert len(gone) > 10
    assert {text.encode() for text in gone} <= set(records(store).values())


def test_the_store_grows_with_distinct_content_whatever_the_restarts(start, endpoint, tmp_path):
    agent, counts = surveyor(start(**SMALL)), []
    for first in range(0, 60, 20):
        proxy = start(**SMALL)
        agent.url = proxy.url
        survey(agent, endpoint, range(first, first + 20))
        proxy.stop()
        stored = records(tmp_path / "foldline.db")
        counts.append(len(stored))
    assert counts[2] - counts[1] <= 1.5 * (counts[1] - counts[0])
    assert list(stored.values()).count(page(1).encode()) == 1
    assert max(len(value) for name, value in stored.items() if name.startswith("turns/")) < 250


def test_a_refusal_is_noted_but_a_stranger_leaves_nothing(start, endpoint, tmp_path):
    proxy, store = start(**SMALL), tmp_path / "foldline.db"
    agent = survey(surveyor(proxy), endpoint, range(2))
    stranger = agent.fork()
    stranger.headers["authorization"] = "Bearer wrong"
    endpoint.script(refuse(429), refuse(401))
    for caller in (agent, stranger):
        with pytest.raises(Refused):
            caller.ask()
    proxy.stop()
    listed = json.loads(foldline("sessions", "--json", store=store).stdout)
    assert listed["turns"] == 3
    assert listed["tokens_in"] == sum(report.tokens_in for report in proxy.reports[:2])
    assert "refused: 429" in foldline("sessions", listed["id"], store=store).stdout


@pytest.mark.parametrize(
    ("store", "dialect", "archive"),
    [
        ("sqlite", "chat", True),
        ("sqlite", "chat", False),
        ("redis", "responses", False),
        ("sqlite", "messages", False),
    ],
    indirect=["store"],
)
def test_with_the_archive_off_no_tool_output_is_stored_and_recall_works(
    start, endpoint, store, dialect, archive
):
    settings = SMALL | {"store": store, "archive": archive}
    proxy = start(**settings)
    agent = survey(surveyor(proxy, dialect), endpoint, range(14))
    proxy.stop()

    proxy = start(**settings)
    agent.url = proxy.url
    endpoint.script(
        call(RECALL, search=line_of(1)[:40]),
        lambda request: call(RECALL, ref=refs_in(request.results[-1].text)[0], line=21, count=1),
        say("Found."),
    )
    assert agent.ask().text == "Found."
    assert recalled(endpoint.requests[-1].results[-1]) == line_of(1) + "\n"
    survey(agent.user("Go on."), endpoint, range(14, 20))
    proxy.stop()

    everything = b"".join(records(store).values()).decode(errors="replace")
    lines = [line for number in range(20) for line in page(number).splitlines()]
    assert any(line in everything for line in lines) == archive
    assert holds(store, TASK) == archive
    assert not holds(store, "test-key")
    assert json.loads(foldline("sessions", "--json", store=store).stdout)["turns"] == 21
