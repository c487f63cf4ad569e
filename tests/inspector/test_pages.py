"""Long lists, bad addresses and a store that is down."""

import html
import re

import pytest

from foldline.server.inspector import chart
from foldline.session import search
from foldline.session.journal import TurnRecord
from tests.agent import CLIENT, Agent, every_dialect
from tests.endpoint import call, say
from tests.inspector.stored import SMALL, TOKEN, read_one, settle
from tests.redis_server import RedisServer
from tests.runs import RECALL, page, survey, surveyor


def get(proxy, path):
    return CLIENT.get(
        f"{proxy.origin}/foldline/{path}", headers={"authorization": f"Bearer {TOKEN}"}
    )


def every_page(proxy, path):
    pages = [get(proxy, path).raise_for_status().text]
    while onward := re.search(r'rel="next" href="(.*?)"', pages[-1]):
        pages.append(get(proxy, path.partition("?")[0] + html.unescape(onward[1])).text)
    return pages


def test_sessions_are_paged_with_the_newest_first(start, store):
    proxy = start(**SMALL, store=store)
    agents = [Agent(proxy.url) for _ in range(30)]
    for number, agent in enumerate(agents):
        agent.ask(f"Task {number}.")
    settle(proxy, agents, store)
    pages = every_page(proxy, "")
    assert len(pages) == 2
    assert re.findall(r"Task (\d+)\.", "".join(pages)) == [str(n) for n in reversed(range(30))]


@pytest.mark.parametrize(("bound", "most"), [("HITS", 3), ("ORIGINALS", 5), ("SESSIONS", 1)])
def test_a_search_in_bounded_stretches_finds_each_original_once(
    start, endpoint, tmp_path, monkeypatch, bound, most
):
    proxy, store = start(**SMALL), tmp_path / "foldline.db"
    agents = [survey(surveyor(proxy), endpoint, range(first, first + 12)) for first in (0, 50)]
    settle(proxy, agents, store)
    [whole] = every_page(proxy, "archive?q=river")
    monkeypatch.setattr(search, f"MOST_{bound}", most)
    pages = every_page(proxy, "archive?q=river")
    hits = re.findall(r"fold:\w+:\d+", whole)
    assert len(pages) > 1 and len(hits) == len(set(hits)) > 6
    assert re.findall(r"fold:\w+:\d+", "".join(pages)) == hits


def test_a_long_original_is_paged_by_its_lines(start, endpoint, store):
    proxy = start(admin_token=TOKEN, window=100_000, store=store)
    settle(proxy, [read_one(surveyor(proxy), endpoint, page(1, 2500))], store)
    [path] = re.findall(r"/foldline/(sessions/\w+/fold:\w+)\?", get(proxy, "archive").text)
    pages = every_page(proxy, path)
    lines = re.findall(r'<li id="L\d+">(.*?)</li>', "".join(pages), re.DOTALL)
    assert len(pages) == 3 and "".join(lines) == page(1, 2500)


@every_dialect
def test_a_turn_shows_its_own_hidden_calls_and_the_checkpoint_in_force(
    start, endpoint, tmp_path, dialect
):
    proxy = start(**SMALL | {"policy": "explicit"})
    agent = survey(surveyor(proxy, dialect), endpoint, range(12))
    endpoint.script(call(RECALL, search="<b>stone"), call(RECALL, ref="f" * 12), say("Done."))
    agent.ask()
    settle(proxy, [agent], tmp_path / "foldline.db")
    listed = get(proxy, f"sessions/{proxy.reports[0].session}").text
    paths = re.findall(r'<td><a href="/foldline/(.*?)"', listed)
    later, recalling, *earlier = [get(proxy, path).text for path in paths]
    assert recalling.count("The model asked") == 2 and "&lt;b&gt;stone" in recalling
    assert "Recalls with bad arguments" in recalling
    assert not any("The model asked" in text for text in (later, *earlier))
    assert any("at the last checkpoint" in text for text in (later, recalling, *earlier))


@pytest.mark.parametrize(
    "path", ["x", "sessions/abc", "?page=0", "?page=²", f"?page={'9' * 30}", "archive?folds=-1"]
)
def test_an_address_that_leads_nowhere_says_so(start, path):
    response = get(start(**SMALL), path)
    assert response.status_code == 404 and "Not found" in response.text


def test_a_store_that_is_down_is_named_as_the_cause(start, tmp_path):
    with RedisServer(tmp_path) as server:
        proxy = start(**SMALL, store=server.url)
    response = get(proxy, "")
    assert response.status_code == 503 and "The store is down" in response.text


@pytest.mark.parametrize("count", [1, 2, 20_000])
def test_a_chart_of_any_length_stays_small_and_inside_its_frame(count):
    turns = [
        TurnRecord("", n, 0, "", 200, n * 900, n % 97, 0, 0, 8000, ["x"] * (n % 97 == 0), {}, [])
        for n in range(count)
    ]
    points = chart.chart_of(turns).points
    assert len(points) <= 3 * chart.MOST_POINTS + 1
    assert [p.turn for p in points if p.turn.checkpoints] == turns[::97]
    assert all(chart.LEFT <= p.x <= chart.RIGHT for p in points)
    assert all(chart.TOP <= y <= chart.BOTTOM for p in points for y in (p.y_in, p.y_sent))
