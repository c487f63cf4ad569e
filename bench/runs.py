"""Generated agent runs, as request bodies and reply bytes in each dialect."""

import json
import secrets
import sysconfig
from functools import cache
from pathlib import Path
from random import Random
from types import SimpleNamespace

import msgspec

from tests.endpoint.chat import Chat
from tests.endpoint.messages import Messages
from tests.endpoint.responses import Responses
from tests.endpoint.script import Call, Reply
from tests.endpoint.wire import frame

DIALECTS = {dialect.name: dialect for dialect in (Chat, Responses, Messages)}
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOLS = {
    "chat": {"type": "function", "function": {"name": "shell", "parameters": SCHEMA}},
    "responses": {"type": "function", "name": "shell", "parameters": SCHEMA},
    "messages": {"name": "shell", "input_schema": SCHEMA},
}
# What a step takes beside its result, in the dialect that takes least.
STEP_BYTES = 350
# Stands for the size of the prompt until the endpoint has seen it.
SOME_TOKENS = 987_654_321


@cache
def source_lines():
    """Real code, so that tokenising costs what it does in use."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    lines = (line for file in files for line in file.read_text("latin-1").splitlines(True))
    return [line for line in lines if line.strip() and line.isascii()]


class Run:
    """An agent that runs one command a turn. Runs with one seed are the same."""

    def __init__(self, dialect="chat", *, stream=True, seed=None):
        self.dialect, self.stream = dialect, stream
        self.path = f"/v1{DIALECTS[dialect].path}"
        self.headers = {"authorization": f"Bearer sk-{secrets.token_hex(8)}"}
        self._random = Random(seed)
        self.history = [dump({"role": "user", "content": f"Task {self._id()}: mend the build."})]
        self.size = 0
        self.next_call = self._call()

    def grow(self, size, step=2000):
        """Add steps until the history has this many bytes."""
        while self.size < size:
            self.step(step)
        return self

    def step(self, size=2000):
        elements = [*map(dump, self._elements(self.next_call, self.text(size - STEP_BYTES)))]
        self.history += elements
        self.size += sum(map(len, elements))
        self.next_call = self._call()

    def text(self, chars):
        lines = []
        while chars > 0:
            lines.append(self._random.choice(source_lines()))
            chars -= len(lines[-1]) + 1
        return "".join(lines)

    def body(self):
        field = "input" if self.dialect == "responses" else "messages"
        limit = {"max_tokens": 1000} if self.dialect == "messages" else {}
        history = [*map(msgspec.Raw, self.history)]
        tools = [TOOLS[self.dialect]]
        return dump({"model": "m", field: history, "tools": tools, "stream": self.stream, **limit})

    def frames(self, reply=None):
        """The reply in the pieces in which an endpoint sends it; by default, the next call."""
        reply = reply or Reply("I will look at the next part of it.", calls=[self.next_call])
        reply.prompt_tokens = SOME_TOKENS
        asked = {"model": "m", "store": False, "stream_options": {"include_usage": True}}
        request = SimpleNamespace(json=asked, cached=0, written=0)
        dialect = DIALECTS[self.dialect]()
        body = dialect.body(request, reply, len(self.history), 20)
        return [*map(frame, dialect.events(request, body))] if self.stream else [dump(body)]

    def _id(self):
        return self._random.randbytes(12).hex()

    def _call(self):
        return Call("shell", {"command": f"make part_{self._id()[:6]}"}, f"call_{self._id()}")

    def _elements(self, call, result):
        named = {"name": call.name, "arguments": call.text}
        if self.dialect == "chat":
            calls = [{"id": call.id, "type": "function", "function": named}]
            yield {"role": "assistant", "content": None, "tool_calls": calls}
            yield {"role": "tool", "tool_call_id": call.id, "content": result}
        elif self.dialect == "responses":
            yield {"type": "function_call", "call_id": call.id, **named}
            yield {"type": "function_call_output", "call_id": call.id, "output": result}
        else:
            use = {"type": "tool_use", "id": call.id, "name": call.name}
            yield {"role": "assistant", "content": [use | {"input": json.loads(call.text)}]}
            answer = {"type": "tool_result", "tool_use_id": call.id, "content": result}
            yield {"role": "user", "content": [answer]}


dump = msgspec.json.encode
