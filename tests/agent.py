"""A small agent that speaks any of the three dialects, so that one test body serves them all.

    @every_wire                                     # parametrises `dialect` and `stream`
    def test_something(dialect, stream, ...):
        agent = Agent(url, dialect, stream=stream, tools={"read_file": lambda path: FILES[path]})
        answer = agent.run("Fix the bug.")          # asks and runs tools until a reply has no calls
        assert answer.text == "Done."
        assert [call.name for call in agent.calls] == ["read_file"]

`url` ends in /v1. Step by step, that is `agent.user(text)`, `answer = agent.ask()` and
`agent.results("text of the first", ...)`; or `agent.step()`, which asks once and runs the tools.
An HTTP error, or an error in a stream, raises `Refused`. A stream that breaks its API's grammar
fails an assertion. `tools` may be only a list of names. Other keywords go into every body.

`agent.history` is the list of messages or items in wire form, to read or change. `history=` and
`agent.extend(...)` take Chat messages and convert them, as `convert(messages, dialect)` does.
`agent.body()` is the next request, `agent.post()` sends it and returns the bare response,
`with agent.open() as response` does so without reading it, and `agent.fork()` copies the agent.
In Messages it sets `cache_control` marks and asks for adaptive thinking, as Claude Code does.
"""

import copy
import json
from dataclasses import dataclass, field

import httpx
import pytest

from tests.endpoint import Call

DIALECTS = ("chat", "responses", "messages")
CLIENT = httpx.Client(timeout=30, trust_env=False, verify=False)  # loopback; certificates are slow
SCHEMA = {"type": "object", "properties": {}, "additionalProperties": True}

every_dialect = pytest.mark.parametrize("dialect", DIALECTS)
every_wire = pytest.mark.parametrize(
    ("dialect", "stream"),
    [
        pytest.param(dialect, stream, id=f"{dialect}-{'streamed' if stream else 'whole'}")
        for dialect in DIALECTS
        for stream in (False, True)
    ],
)


class Refused(Exception):
    def __init__(self, response, body):
        super().__init__(f"{response.status_code}: {body}")
        self.response, self.status, self.body = response, response.status_code, body


@dataclass
class Answer:
    items: list  # what the reply adds to the history
    text: str
    thinking: str
    calls: list[Call]
    finish: str  # in the dialect's own word
    prompt_tokens: int | None
    cached_tokens: int | None
    body: dict = field(default=None, repr=False)  # put together from the events, if streamed
    events: list = field(default_factory=list, repr=False)
    response: httpx.Response = field(default=None, repr=False)


def parsed(arguments):
    try:
        return json.loads(arguments or "{}")
    except ValueError:
        return arguments


def text_of(content):
    if isinstance(content, list):
        return "".join(block.get("text", "") for block in content)
    return content or ""


def events_of(stream):
    """The JSON events in the bytes of an SSE stream."""
    data = [line[5:].strip() for line in stream.splitlines() if line.startswith(b"data:")]
    return [json.loads(each) for each in data if each != b"[DONE]"]


class ChatForm:
    path = "/chat/completions"

    def headers(self, key):
        return {"authorization": f"Bearer {key}"}

    def tool(self, name):
        return {"type": "function", "function": {"name": name, "parameters": SCHEMA}}

    def extend(self, history, message):
        history.append(message)

    def body(self, history, stream):
        usage = {"stream_options": {"include_usage": True}} if stream else {}
        return {"messages": history} | usage

    def assemble(self, events, raw):
        assert raw.count(b"data: [DONE]") == 1 and raw.rstrip().endswith(b"[DONE]")
        assert len({event["id"] for event in events}) == 1
        message, calls, finishes = {"role": "assistant", "content": None}, [], []
        for choice in (choice for event in events for choice in event["choices"]):
            for key in ("content", "reasoning_content"):
                if choice["delta"].get(key):
                    message[key] = (message.get(key) or "") + choice["delta"][key]
            for piece in choice["delta"].get("tool_calls") or []:
                if piece["index"] == len(calls):
                    function = {"name": piece["function"]["name"], "arguments": ""}
                    calls.append({"id": piece["id"], "type": "function", "function": function})
                function = calls[piece["index"]]["function"]
                function["arguments"] += piece["function"].get("arguments", "")
            finishes += filter(None, [choice.get("finish_reason")])
        [finish] = finishes
        message |= {"tool_calls": calls} if calls else {"content": message["content"] or ""}
        usage = next((event["usage"] for event in reversed(events) if event.get("usage")), None)
        return {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}

    def read(self, body):
        choice, usage = body["choices"][0], body.get("usage") or {}
        message = choice["message"]
        return Answer(
            [message],
            message.get("content") or "",
            message.get("reasoning_content") or "",
            [
                Call(each["function"]["name"], parsed(each["function"]["arguments"]), each["id"])
                for each in message.get("tool_calls") or []
            ],
            choice["finish_reason"],
            usage.get("prompt_tokens"),
            usage.get("prompt_tokens_details", {}).get("cached_tokens"),
        )


class ResponsesForm:
    path = "/responses"
    headers = ChatForm.headers

    def tool(self, name):
        return {"type": "function", "name": name, "parameters": SCHEMA}

    def extend(self, history, message):
        role, text = message["role"], text_of(message.get("content"))
        if role == "tool":
            output = {"call_id": message["tool_call_id"], "output": text}
            history.append({"type": "function_call_output"} | output)
        elif text or role != "assistant":
            block = {"type": "output_text" if role == "assistant" else "input_text", "text": text}
            history.append({"type": "message", "role": role, "content": [block]})
        for call in message.get("tool_calls") or []:
            history.append({"type": "function_call", "call_id": call["id"]} | call["function"])

    def body(self, history, stream):
        return {"input": history, "store": False}

    def assemble(self, events, raw):
        def of(*kinds):
            return [event for event in events if event["type"].removeprefix("response.") in kinds]

        assert [event["sequence_number"] for event in events] == list(range(len(events)))
        assert of("created") == events[:1] and of("completed", "incomplete") == events[-1:]
        assert len({event["response"]["id"] for event in events if "response" in event}) == 1
        body = events[-1]["response"]
        assert [event["item"] for event in of("output_item.done")] == body["output"]
        for kind in ("output_item.added", "output_item.done"):
            assert [event["output_index"] for event in of(kind)] == list(range(len(body["output"])))
        for event in events:
            if "item_id" in event:
                assert body["output"][event["output_index"]]["id"] == event["item_id"]
        assert "".join(event["delta"] for event in of("output_text.delta")) == self.read(body).text
        return body

    def read(self, body):
        items, usage = body["output"], body.get("usage") or {}
        return Answer(
            items,
            "".join(text_of(item["content"]) for item in items if item["type"] == "message"),
            "".join(text_of(item["summary"]) for item in items if item["type"] == "reasoning"),
            [
                Call(item["name"], parsed(item["arguments"]), item["call_id"])
                for item in items
                if item["type"] == "function_call"
            ],
            body["status"],
            usage.get("input_tokens"),
            usage.get("input_tokens_details", {}).get("cached_tokens"),
        )


class MessagesForm:
    path = "/messages"

    def headers(self, key):
        return {"x-api-key": key, "anthropic-version": "2023-06-01"}

    def tool(self, name):
        return {"name": name, "input_schema": SCHEMA}

    def extend(self, history, message):
        """Leading system messages stay in the history here, and move to `system` in `body`."""
        role, text = message["role"], text_of(message.get("content"))
        content = [{"type": "text", "text": text}] if text.strip() else []
        if role == "tool":
            block = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": text}
            if history[-1]["role"] == "user":
                history[-1]["content"].append(block)
                return
            role, content = "user", [block]
        elif role in ("system", "developer"):
            role = "system" if all(each["role"] == "system" for each in history) else "user"
        for call in message.get("tool_calls") or []:
            name, arguments = call["function"]["name"], parsed(call["function"]["arguments"])
            arguments = arguments if isinstance(arguments, dict) else {"input": arguments}
            content.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
        if content:
            history.append({"role": role, "content": content})

    def body(self, history, stream):
        start = next((n for n, each in enumerate(history) if each["role"] != "system"), 0)
        system = [block for each in history[:start] for block in each["content"]]
        messages = history[start:]
        if messages and isinstance(messages[-1]["content"], list):
            messages[-1] = messages[-1] | {"content": self.marked(messages[-1]["content"])}
        body = {"messages": messages, "max_tokens": 256, "thinking": {"type": "adaptive"}}
        return body | ({"system": self.marked(system)} if system else {})

    def marked(self, blocks):
        return [*blocks[:-1], blocks[-1] | {"cache_control": {"type": "ephemeral"}}]

    def assemble(self, events, raw):
        start, *middle, end, stop = copy.deepcopy([e for e in events if e["type"] != "ping"])
        assert (start["type"], end["type"]) == ("message_start", "message_delta")
        assert stop["type"] == "message_stop"
        content, block = [], None
        for event in middle:
            assert event["index"] == len(content)
            if event["type"] == "content_block_start":
                assert block is None
                block = event["content_block"]
            elif event["type"] == "content_block_delta":
                for key in event["delta"].keys() - {"type"}:
                    block[key] = block.get(key, "") + event["delta"][key]
            else:
                if "partial_json" in block:
                    block["input"] = parsed(block.pop("partial_json"))
                content.append(block)
                block = None
        assert block is None
        usage = start["message"]["usage"] | end["usage"]
        return start["message"] | end["delta"] | {"content": content, "usage": usage}

    def read(self, body):
        content, usage = body["content"], body["usage"]
        cached = usage.get("cache_read_input_tokens", 0)
        return Answer(
            [{"role": "assistant", "content": content}] if content else [],
            text_of(content),
            "".join(block.get("thinking", "") for block in content),
            [Call(b["name"], b["input"], b["id"]) for b in content if b["type"] == "tool_use"],
            body["stop_reason"],
            usage["input_tokens"] + cached + usage.get("cache_creation_input_tokens", 0),
            cached,
        )


FORMS = {"chat": ChatForm(), "responses": ResponsesForm(), "messages": MessagesForm()}


def convert(messages, dialect):
    """Chat messages as the history of another dialect. Text and function calls carry over."""
    history = []
    for message in messages:
        FORMS[dialect].extend(history, message)
    return history


class Agent:
    def __init__(
        self,
        url,
        dialect="chat",
        *,
        stream=False,
        tools=(),
        system=None,
        history=(),
        model="test-model",
        key="test-key",
        headers=None,
        **fields,
    ):
        self.url, self.dialect, self.stream, self.tools = url, dialect, stream, tools
        self.form = FORMS[dialect]
        self.headers = {"content-type": "application/json"} | self.form.headers(key)
        self.headers |= headers or {}
        self.fields = {"model": model} | fields
        opening = [{"role": "system", "content": system}] if system else []
        self.history = convert([*opening, *history], dialect)
        self.answers = []

    @property
    def calls(self):
        """Every call that the agent has been given."""
        return [call for answer in self.answers for call in answer.calls]

    def fork(self):
        twin = copy.copy(self)
        twin.history, twin.answers = copy.deepcopy(self.history), list(self.answers)
        twin.headers, twin.fields = dict(self.headers), dict(self.fields)
        return twin

    def extend(self, messages):
        for message in messages:
            self.form.extend(self.history, message)
        return self

    def user(self, text):
        return self.extend([{"role": "user", "content": text}])

    def results(self, *texts):
        """Answer the last reply's calls, in their order."""
        return self.extend(
            {"role": "tool", "tool_call_id": call.id, "content": text}
            for call, text in zip(self.answers[-1].calls, texts, strict=True)
        )

    def body(self):
        body = self.form.body(self.history, self.stream)
        if self.tools:
            body["tools"] = [self.form.tool(name) for name in self.tools]
        return body | ({"stream": True} if self.stream else {}) | self.fields

    def open(self):
        url, content = self.url + self.form.path, json.dumps(self.body())
        return CLIENT.stream("POST", url, content=content, headers=self.headers)

    def post(self):
        with self.open() as response:
            response.read()
        return response

    def ask(self, text=None):
        """Send the history, after adding a user message if one is given, and keep the reply."""
        if text is not None:
            self.user(text)
        response = self.post()
        if response.is_error:
            raise Refused(response, parsed(response.text))
        events = events_of(response.content) if self.stream else []
        for event in events:
            if event.get("error") or event.get("type") in ("error", "response.failed"):
                raise Refused(response, event)
        body = self.form.assemble(events, response.content) if self.stream else response.json()
        answer = self.form.read(body)
        answer.body, answer.events, answer.response = body, events, response
        self.history += answer.items
        self.answers.append(answer)
        return answer

    def step(self, text=None):
        answer = self.ask(text)
        self.results(*(self.tools[call.name](**call.arguments) for call in answer.calls))
        return answer

    def run(self, text=None, max_turns=500):
        for turn in range(max_turns):
            answer = self.step(None if turn else text)
            if not answer.calls:
                return answer
        raise AssertionError(f"the agent was still calling tools after {max_turns} turns")
