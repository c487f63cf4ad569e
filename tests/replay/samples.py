"""One generated run, in each of the forms that replay reads."""

import itertools
import json

from tests.agent import Agent
from tests.runs import TASK, page


def conversation(turns=12):
    messages = [{"role": "user", "content": TASK}]
    for turn in range(turns):
        function = {"name": "survey", "arguments": json.dumps({"plot": turn})}
        call = {"id": f"call_{turn}", "type": "function", "function": function}
        messages += [
            {"role": "assistant", "content": f"Plot {turn} is next.", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": page(turn)},
        ]
    return [*messages, {"role": "assistant", "content": "All surveyed."}]


def body(dialect="chat", messages=None, **fields):
    history = messages or conversation()
    return Agent("", dialect, tools=["survey"], history=history, **fields).body()


def requests(dialect="chat"):
    messages = conversation()
    return [body(dialect, messages[:end], stream=True) for end in range(1, len(messages), 2)]


def lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


class ClaudeLog:
    """Each entry follows the one before, unless it is given a `parentUuid`."""

    def __init__(self):
        self.entries = [{"type": "summary", "summary": "A survey", "leafUuid": "elsewhere"}]
        self._names = (f"uuid-{number}" for number in itertools.count())

    def entry(self, kind, **fields):
        parent = self.entries[-1].get("uuid")
        common = {"type": kind, "uuid": next(self._names), "parentUuid": parent, "sessionId": "s"}
        self.entries.append(common | fields)
        return common["uuid"]

    def user(self, content, **fields):
        return self.entry("user", message={"role": "user", "content": content}, **fields)

    def block(self, reply, block, model="claude-sonnet-4-5", usage=None, **fields):
        message = {"id": reply, "role": "assistant", "model": model, "content": [block]}
        return self.entry("assistant", message=message | {"usage": usage}, **fields)

    def say(self, text, reply=None, **fields):
        return self.block(reply or text, {"type": "text", "text": text}, **fields)

    def call(self, reply, name, **fields):
        block = {"type": "tool_use", "id": name, "name": "survey", "input": {"plot": name}}
        return self.block(reply, block, **fields)

    def result(self, name, text, **fields):
        return self.user([{"type": "tool_result", "tool_use_id": name, "content": text}], **fields)


def claude_log(turns=12):
    log = ClaudeLog()
    log.user(TASK)
    for turn in range(turns):
        log.say(f"Plot {turn} is next.", f"msg_{turn}")
        log.call(f"msg_{turn}", f"toolu_{turn}")
        log.result(f"toolu_{turn}", page(turn))
    log.say("All surveyed.")
    return log.entries


def codex_line(kind, **payload):
    return {"timestamp": "2026-01-05T10:00:00Z", "type": kind, "payload": payload}


def codex_says(role, text):
    part = {"type": "output_text" if role == "assistant" else "input_text", "text": text}
    return codex_line("response_item", type="message", role=role, content=[part])


def codex_log(items=None):
    given = items or [codex_line("response_item", **item) for item in body("responses")["input"]]
    return [
        codex_line("session_meta", id="s", base_instructions={"text": "Be brief."}),
        codex_line("turn_context", model="gpt-5"),
        codex_line("event_msg", type="token_count", info=None),
        *given,
    ]


FORMS = {
    "chat-body": lambda: json.dumps(body("chat"), indent=2),
    "responses-body": lambda: json.dumps(body("responses"), indent=2),
    "messages-body": lambda: json.dumps(body("messages"), indent=2),
    "chat-requests": lambda: lines(requests("chat")),
    "responses-requests": lambda: lines(requests("responses")),
    "messages-requests": lambda: lines(requests("messages")),
    "wrapped-requests": lambda: lines({"at": 1, "request": each} for each in requests()),
    "quoted-requests": lambda: lines({"request": {"body": json.dumps(b)}} for b in requests()),
    "listed-requests": lambda: json.dumps(requests()),
    "chat-list": lambda: json.dumps(conversation(), indent=2),
    "chat-lines": lambda: lines(conversation()),
    "responses-lines": lambda: lines(body("responses")["input"]),
    "messages-lines": lambda: lines(body("messages")["messages"]),
    "claude-code": lambda: lines(claude_log()),
    "codex": lambda: lines(codex_log()),
}
