"""What a store really holds, read without foldline's help, and the commands that read it."""

import sqlite3
from compression import zstd
from contextlib import closing

import redis
from typer.testing import CliRunner

from foldline.cli import app
from tests.endpoint import call
from tests.redis_server import wait_until
from tests.runs import page

TOKEN = "a-token-for-the-tests"
ZSTANDARD = b"\x28\xb5\x2f\xfd"
SMALL = {"window": 4000, "policy": "budget_pressure", "admin_token": TOKEN}


def records(store):
    """Each record under its full name, decompressed."""
    if "://" in str(store):
        with redis.Redis.from_url(store) as client:
            keys = list(client.scan_iter(_type="string"))
            rows = [(key.decode().partition("{/")[2], client.get(key)) for key in keys]
    else:
        with closing(sqlite3.connect(store)) as db:
            rows = db.execute("SELECT shelf || '/' || key, value FROM entries").fetchall()
    return {
        name: zstd.decompress(value[1:]) if value[1:5] == ZSTANDARD else value
        for name, value in rows
    }


def holds(store, text):
    return any(text.encode() in value for value in records(store).values())


def foldline(*arguments, store):
    return CliRunner().invoke(app, [*arguments, "--store", str(store)], catch_exceptions=False)


def settle(proxy, agents, store):
    """The journal is written in order, so all is there once a further turn's record is."""
    for agent in agents:
        agent.fork().ask("Anything else?")
    turns = sum(len(agent.answers) + 1 for agent in agents)
    wait_until(lambda: len(proxy.reports) >= turns)
    wait_until(lambda: sum(name.startswith("turns/") for name in records(store)) >= turns)


def read_one(agent, endpoint, text):
    """A turn whose tool returns this text, and the turn that brings it to the model."""
    endpoint.script(call("survey", plot="odd"))
    agent.ask()
    agent.results(text).ask()
    return agent


def line_of(number):
    return page(number).splitlines()[20]
