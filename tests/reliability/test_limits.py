import json
import zlib
from collections import Counter
from compression import zstd

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.engine import limits
from foldline.engine.desk import MOST_RECALLS
from foldline.engine.limits import BODY, DEPTH, ITEMS, MB, VALUES
from tests.agent import CLIENT, FORMS, Agent, Refused, every_dialect, every_wire
from tests.endpoint import Endpoint, call, reply, say
from tests.process import Served
from tests.runs import RECALL, TASK, page, survey, surveyor

# On top of what the process has at its start. The largest body is held twice while it is joined.
MEMORY_CAP, CPU_SECONDS_CAP = 3 * BODY.most * MB, 60
GO = b'{"role":"user","content":"Go."}'


def body_with(history=GO, **fields):
    extra = b"".join(b',"%b":%b' % (name.encode(), value) for name, value in fields.items())
    return b'{"model":"m","max_tokens":9,"messages":[%b],"input":[%b]%b}' % (
        history,
        history,
        extra,
    )


def nested(levels):
    return b"[" * levels + b"]" * levels


def item_nested(levels):
    return b'{"role":"user","content":"Go.","extra":%b}' % nested(levels - 1)


def spaces(megabytes):
    return (b" " * MB for _ in range(megabytes))


def packed(packer):
    return b"".join(map(packer.compress, spaces(BODY.most + 1))) + packer.flush()


PAST_A_LIMIT = {
    "items": (ITEMS, lambda: body_with(b",".join([GO] * (ITEMS.most + 1)))),
    "tools": (ITEMS, lambda: body_with(tools=b"[%b{}]" % (b"{}," * ITEMS.most))),
    "tiny values": (VALUES, lambda: body_with(extra=b"[%b0]" % (b"0," * 20 * MB))),
    "values in one item": (VALUES, lambda: body_with(b'{"content":[%b{}]}' % (b"{}," * 5 * MB))),
    "a deep item": (DEPTH, lambda: body_with(item_nested(DEPTH.most + 1))),
    "a deep tool": (DEPTH, lambda: body_with(tools=b'[{"name":%b}]' % nested(DEPTH.most))),
    "a deep field": (DEPTH, lambda: body_with(metadata=nested(1_000_000))),
}
TOO_MANY_BYTES = {
    "identity": lambda: spaces(BODY.most + 1),
    "gzip": lambda: packed(zlib.compressobj(1, wbits=31)),
    "deflate": lambda: packed(zlib.compressobj(1)),
    "zstd": lambda: packed(zstd.ZstdCompressor()),
}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """A real foldline, which the kernel stops if it takes too much memory or time."""
    if not psutil.LINUX:
        pytest.skip("only Linux can cap another process")
    folder = tmp_path_factory.mktemp("capped")
    with Endpoint() as endpoint, Served(folder, endpoint.url, window=8000) as proxy:
        surveyor(proxy.ready()).ask()
        process = psutil.Process(proxy.process.pid)
        process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + MEMORY_CAP,) * 2)
        process.rlimit(psutil.RLIMIT_CPU, (CPU_SECONDS_CAP,) * 2)
        yield proxy
        assert surveyor(proxy).ask().text == "ok"
        assert len(endpoint.requests) == 2 and "Traceback" not in proxy.log


def post(proxy, dialect, content, **headers):
    form = FORMS[dialect]
    return CLIENT.post(proxy.url + form.path, content=content, headers=form.headers("k") | headers)


@every_dialect
@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_request_past_a_limit_is_refused_with_that_limit(capped, dialect, case):
    limit, body = PAST_A_LIMIT[case]
    response = post(capped, dialect, body())
    assert response.status_code == 413
    assert str(limit) in response.json()["error"]["message"]


@pytest.mark.parametrize("coding", TOO_MANY_BYTES)
def test_the_limit_on_a_body_holds_after_decompression_too(capped, coding):
    response = post(capped, "messages", TOO_MANY_BYTES[coding](), **{"content-encoding": coding})
    assert response.status_code == 413
    assert response.json()["error"]["type"] == "request_too_large"
    assert str(BODY) in response.text


@every_dialect
def test_nesting_up_to_the_limit_is_read_and_brackets_in_text_do_not_count(
    start, endpoint, dialect
):
    proxy = start()
    text = json.dumps({"role": "user", "content": '\\"[{' * 1000}).encode()
    assert post(proxy, dialect, body_with(item_nested(DEPTH.most) + b"," + text)).is_success
    assert not proxy.report(0).passed


@pytest.mark.parametrize("watching", [{"shadow": True}, {}], ids=["shadow", "switched off"])
def test_a_foldline_that_only_watches_refuses_nothing(start, endpoint, watching):
    body, headers = (
        body_with(item_nested(DEPTH.most + 1)),
        {} if watching else {"x-foldline": "off"},
    )
    assert post(start(**watching), "chat", body, **headers).is_success
    assert endpoint.requests[0].raw == body


JSON = st.recursive(
    st.text('[]{},"\\a', max_size=6),
    lambda inner: st.lists(inner) | st.dictionaries(st.text('"\\,', max_size=3), inner),
    max_leaves=12,
)


def marks_of(value):
    if isinstance(value, str):
        return ""
    brackets, members = ("[]", value) if isinstance(value, list) else ("{}", value.values())
    return ",".join(map(marks_of, members)).join(brackets)


@settings(derandomize=True, database=None, deadline=None)
@given(JSON, st.integers(1, 9))
def test_strings_are_told_from_structure_wherever_a_stretch_ends(value, stretch):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "_STRETCH", stretch)
        assert b"".join(limits._structure(json.dumps(value).encode())) == marks_of(value).encode()


@pytest.fixture
def near_at(monkeypatch):
    """Brings the warning forward to this amount of a limit, so that a short run reaches it."""
    return lambda amount, limit: monkeypatch.setattr(
        "foldline.engine.warning.NEAR", amount / limit.most
    )


def work_until_refused(agent, endpoint, lines=4):
    with pytest.raises(Refused) as refused:
        survey(agent, endpoint, range(30), lines)
    endpoint.otherwise = say("A summary.")
    return refused.value


@every_wire
def test_a_history_near_a_limit_gets_the_overflow_error_and_can_be_compacted_on_any_replica(
    start, endpoint, near_at, dialect, stream
):
    near_at(20, ITEMS)
    agent = surveyor(start(window=1500), dialect, stream=stream)
    refusal = work_until_refused(agent, endpoint, lines=20)
    native = "prompt is too long" if dialect == "messages" else "context_length_exceeded"
    assert native in str(refusal) and str(ITEMS) in str(refusal)
    assert len(agent.history) == 21

    agent.url = start(window=1500).url
    assert agent.ask("Sum this conversation up.").text == "A summary."
    assert TASK in endpoint.requests[-1].orders and endpoint.overflows == endpoint.invalid == []


def test_bytes_bring_the_warning_too_and_each_conversation_gets_its_own(start, endpoint, near_at):
    near_at(0.1, BODY)
    proxy = start()
    for _ in range(2):
        assert str(BODY) in str(work_until_refused(surveyor(proxy), endpoint, lines=300))


def test_an_agent_without_tools_is_warned_and_can_compact_with_the_store_down(
    start, endpoint, near_at, tmp_path
):
    near_at(6, ITEMS)
    (tmp_path / "broken.db").write_text("no database" * 100)
    agent = Agent(start(store=str(tmp_path / "broken.db")).url)
    with pytest.raises(Refused, match="context_length_exceeded"):
        for number in range(4):
            agent.ask(page(number, 2))
    agent.history.pop()
    assert agent.ask("Sum this conversation up.").text == "ok"


def test_an_agent_that_goes_on_without_compacting_is_warned_again(
    start, endpoint, near_at, monkeypatch
):
    near_at(6, ITEMS)
    agent = surveyor(start())
    work_until_refused(agent, endpoint)
    survey(agent, endpoint, [40, 41])
    monkeypatch.setattr("foldline.engine.warning.PERIOD_SECONDS", 1)
    assert str(ITEMS) in str(work_until_refused(agent, endpoint))


def test_a_request_that_names_compaction_is_never_warned(start, endpoint, near_at):
    agent = survey(surveyor(start(), "responses"), endpoint, range(4))
    near_at(6, ITEMS)
    response = CLIENT.post(f"{agent.url}/responses/compact", json=agent.body())
    assert response.status_code == 404 and endpoint.others[-1].path == "/v1/responses/compact"
    assert RECALL.encode() not in endpoint.others[-1].raw


@pytest.mark.parametrize("search", ["(a+)+$", "a" * 511 + "b", ".*" * 200, "a " * 255 + "b"])
def test_a_search_is_plain_text_and_one_reply_gets_only_so_many(start, endpoint, search):
    agent = surveyor(start())
    endpoint.script(call("survey"), reply(calls=[call(RECALL, search=search)] * 500))
    agent.ask()
    agent.results("aaaaaaa " * 20_000).ask()
    answers = Counter(result.text for result in endpoint.requests[-1].results[1:])
    assert list(answers.values()) == [MOST_RECALLS, 500 - MOST_RECALLS]
    assert "nothing in this conversation" in next(iter(answers))
