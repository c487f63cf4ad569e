"""The promises on generated conversations. Each is also shown to fail without its guard.

EXAMPLES=500 pytest tests/reliability/test_properties.py     # a longer search
"""

import os
import re
from functools import partial
from itertools import pairwise

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from foldline.compact import Context
from foldline.compact.fold import Fold
from foldline.dialects.sse import Frames
from foldline.history import reference, to_bytes
from foldline.session.memory import Found, Memory
from tests.agent import Refused, every_dialect
from tests.dialects.test_rounds import relayed, streams_of
from tests.endpoint import Call, Endpoint, reply
from tests.endpoint.wire import pieces
from tests.reliability.conversations import INLINE_TOKENS, WINDOW, Player, conversations
from tests.reliability.promises import recall_all
from tests.runs import RECALL

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("EXAMPLES", 15)),
    phases=[Phase.generate],  # shrinking a conversation would take many minutes
    suppress_health_check=list(HealthCheck),
)


def every_request_is_valid(run):
    assert [request.error for request in run.endpoint.invalid] == []


def every_request_fits(run):
    assert max(request.tokens for turn in run.turns for request in turn.sent) <= WINDOW


def orders_and_kept_arguments_are_unchanged(run):
    for turn in run.turns:
        for request in turn.sent:
            assert request.orders == turn.before.orders
            made = iter([(call.name, call.id, call.arguments) for call in turn.before.calls])
            kept = [(c.name, c.id, c.arguments) for c in request.calls if c.name != RECALL]
            assert all(call in made for call in kept)


def every_reference_recalls_to_its_original(run):
    originals = {reference(to_bytes(text)): text for text in run.branch.results[:3]}
    texts = recall_all(run.branch.agent, run.endpoint, originals)
    assert originals.items() <= texts.items()


def between_checkpoints_each_request_extends_the_last(run):
    for turn in run.turns:
        chain = [turn.before.last_sent, *turn.sent][not turn.before.last_sent :]
        assert turn.folded or all(later.extends(earlier) for earlier, later in pairwise(chain))


@pytest.fixture
def search(start, endpoint):
    """Plays conversations until one of these properties fails. Returns their turns."""
    endpoint.chars_per_token = 6  # no denser than foldline's vocabulary, so its count is a bound
    proxies = []

    def restart():
        if proxies:
            proxies.pop().stop()
        proxies.append(start(window=WINDOW, inline_tokens=INLINE_TOKENS))
        return proxies[0]

    def search(dialect, *properties):
        turns = []

        @seeded
        @given(conversations, st.booleans())
        def play(conversation, stream):
            endpoint.forget()
            run = Player(endpoint, proxies[0], restart, dialect, stream)
            try:
                run.play(conversation)
            except Refused:
                every_request_is_valid(run)
                raise
            turns.extend(run.turns)
            for holds in properties:
                holds(run)

        restart()
        play()
        return turns

    return search


def keep_voided_thinking(patch):
    patch("foldline.dialects.messages.request.valid_thinking", lambda _, __, items: (items, {}, ()))


def send_without_projecting(patch):
    patch(Context, "fits", True)
    patch(Context, "due", lambda *_: None)


def fold_as_if_there_were_no_tools(patch):
    begin = Fold.__init__
    patch(Fold, "__init__", lambda self, *rest: begin(self, *rest[:-1], False))


def split_lines_as_text_is_split(patch):
    patch(
        "foldline.tools.pages.split_lines",
        lambda text: re.split(r"(?<=\n)", text.replace("\r", "")),
    )


def forget_the_plan(patch):
    async def find_none(*_):
        return Found()

    patch(Memory, "find", find_none)


WITHOUT_ITS_GUARD = {
    every_request_is_valid: keep_voided_thinking,
    every_request_fits: send_without_projecting,
    orders_and_kept_arguments_are_unchanged: fold_as_if_there_were_no_tools,
    every_reference_recalls_to_its_original: split_lines_as_text_is_split,
    between_checkpoints_each_request_extends_the_last: forget_the_plan,
}


@every_dialect
def test_the_promises_hold_in_any_conversation(search, dialect):
    turns = search(dialect, *WITHOUT_ITS_GUARD)
    assert len(turns) // 20 < sum(turn.folded for turn in turns) < len(turns) * 2 // 3


@pytest.mark.parametrize(("holds", "remove_guard"), WITHOUT_ITS_GUARD.items())
def test_each_property_fails_without_its_guard(search, monkeypatch, holds, remove_guard):
    remove_guard(monkeypatch.setattr)
    with pytest.raises(AssertionError) as failed:
        search("messages", holds)
    assert holds.__name__ in [frame.name for frame in failed.traceback]


texts = st.lists(st.sampled_from([*'aé😀\u2028\x85\ud83d\r\n "\\', "data: "]), max_size=6).map(
    "".join
)
calls = st.builds(Call, st.sampled_from([RECALL, "read"]), st.fixed_dictionaries({"a": texts}))
replies = st.builds(reply, texts, thinking=st.none() | texts, calls=st.lists(calls, max_size=3))


def search_cuts(dialect):
    @settings(seeded, max_examples=seeded.max_examples * 2)
    @given(texts, replies, st.sampled_from([b"\r\n", b"\n", b"\r"]), st.integers(1, 40))
    def cut_anywhere(said, last, newline, size):
        streams = streams_of(dialect, endpoint, reply(said, calls=[Call(RECALL)]), last)
        whole = relayed(dialect, streams, lambda stream: [stream])
        streams = [stream.replace(b"\n", newline) for stream in streams]
        for each in (1, size):
            assert relayed(dialect, streams, partial(pieces, chunk=each)) == whole
        assert [round_.text for round_ in whole[1]] == [said, last.text]

    with Endpoint() as endpoint:
        cut_anywhere()


@every_dialect
def test_any_stream_cut_at_any_byte_gives_the_same_reply(dialect):
    search_cuts(dialect)


def test_cut_streams_differ_if_a_carriage_return_is_forgotten_between_chunks(monkeypatch):
    monkeypatch.setattr(Frames, "_after_cr", property(lambda _: False, lambda *_: None), False)
    with pytest.raises(AssertionError):
        search_cuts("messages")
