"""Skipping the known opening of a body must never change what is read from it."""

import json

import pytest

from foldline.dialects import DIALECTS
from foldline.engine import openings
from foldline.engine.parsing import parse
from foldline.engine.ports import Incoming
from foldline.session.items import weight_of
from foldline.session.recent import Recent

BY_NAME = {dialect.name: dialect for dialect in reversed(DIALECTS)}
STYLES = {"tight": {"separators": (",", ":")}, "spaced": {}, "indented": {"indent": 2}}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(openings, "BLOCK_BYTES", 256)


def talk(count, topic="tides"):
    roles = ("user", "assistant")
    return [{"role": roles[n % 2], "content": f"{topic} {n} " * 9} for n in range(count)]


def body_of(messages, dialect="chat", style="tight", **fields):
    history = {BY_NAME[dialect].history_field: messages}
    return json.dumps({"model": "m", **fields, **history, "stream": True}, **STYLES[style]).encode()


class Reader:
    """Reads each body with all that it has seen, and again with nothing, and compares."""

    def __init__(self, dialect="chat"):
        self.dialect, self.known = BY_NAME[dialect], Recent(1 << 30, weight_of)

    async def read(self, body, tenant="a"):
        """How many elements were split."""
        incoming = Incoming(self.dialect, body, tenant)
        warm = await parse(incoming, self.known, shadow=False)
        cold = await parse(incoming, Recent(1 << 30, weight_of), shadow=False)
        assert self._facts(warm) == self._facts(cold)
        return len(warm.request.fields[self.dialect.history_field])

    def _facts(self, parsed):
        request, outline = parsed.request, parsed.keys.outline
        items = [(item.digest, item.wire) for item in (*request.instructions, *request.history)]
        others = request.fields | {self.dialect.history_field: None}
        return items, others, outline.digests, outline.replies, outline.tokens


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("dialect", ["chat", "responses", "messages"])
async def test_a_growing_history_is_split_only_near_its_end(dialect, style):
    reader = Reader(dialect)
    split = [await reader.read(body_of(talk(count), dialect, style)) for count in range(1, 80, 2)]
    assert max(split[10:]) < 12


async def test_a_rewind_a_fork_and_an_edit_are_each_read_as_they_are():
    reader = Reader()
    edited = talk(41)
    edited[3]["content"] = edited[3]["content"].upper()
    forked = talk(30) + talk(11, "moons")
    for messages in (talk(39), talk(41), talk(41), talk(9), forked, forked, edited, talk(43)):
        await reader.read(body_of(messages))
    assert await reader.read(body_of(talk(45))) < 12


async def test_another_field_with_the_same_bytes_is_not_taken_for_the_history():
    reader = Reader()
    split = [await reader.read(body_of(talk(n), metadata=talk(60))) for n in range(31, 45, 2)]
    assert split == list(range(31, 45, 2))


async def test_a_later_field_of_the_same_name_wins_as_it_does_for_the_endpoint():
    reader = Reader()
    for _ in range(3):
        await reader.read(body_of(talk(41)))
    twice = body_of(talk(41))[:-1] + b',"messages":' + json.dumps(talk(3, "moons")).encode() + b"}"
    assert await reader.read(twice) == 3


async def test_lone_surrogates_on_either_side_of_the_cut_survive():
    reader = Reader()
    split = [await reader.read(body_of(talk(n, "\ud83d"))) for n in range(1, 41, 2)]
    assert split[-1] < 12


async def test_one_tenant_gains_nothing_from_the_opening_of_another():
    reader = Reader()
    split = [await reader.read(body_of(talk(41)), tenant) for tenant in "aaab"]
    assert split[2] < split[3] == 41
