"""OpenAI's Responses."""

from .chat import error
from .request import Part, content_part, digest, opaque_part, require
from .script import Raw, deltas

MAX_CALL_ID = 64
ARGUMENTS = {"function_call": "arguments", "custom_tool_call": "input"}
ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
OVERFLOW = (
    "Your input exceeds the context window of this model. Please adjust your input and try again."
)


class Responses:
    name = "responses"
    path = "/responses"
    call_prefix = "call_"

    def __init__(self):
        self._histories = {}  # response id -> its input and output
        self._items = {}  # item id -> the item as it was issued
        self._reasoning_before = {}  # item id -> the id of the reasoning item that led to it

    def _input(self, request):
        items = request.json.get("input", [])
        if isinstance(items, str):
            items = [{"role": "user", "content": items}]
        items = [self._items[i["id"]] if i.get("type") == "item_reference" else i for i in items]
        if previous := request.json.get("previous_response_id"):
            require(previous in self._histories, f"Previous response '{previous}' not found.")
            return self._histories[previous] + items
        return items

    def read(self, request):
        items = self._input(request)
        require(items, "'input' must not be empty.")
        self._check_reasoning(items)
        yield from self._tools(request.json.get("tools") or [])
        if request.json.get("instructions"):
            yield Part("system", request.json["instructions"])
        waiting = []
        for item in items:
            kind = item.get("type", "message")
            if kind == "message":
                yield content_part(ROLES[item["role"]], item["content"])
            elif kind == "reasoning":
                yield content_part("thinking", item["summary"])
            elif kind == "additional_tools":
                yield from self._tools(item["tools"])
            elif kind in ARGUMENTS:
                waiting.append(self._call(item))
                yield waiting[-1]
            elif kind.removesuffix("_output") in ARGUMENTS:
                call = next((each for each in waiting if each.id == item["call_id"]), None)
                require(call, f"No tool call found for output with call_id {item['call_id']}.")
                waiting.remove(call)
                yield content_part("result", item["output"], name=call.name, id=call.id)
            else:
                yield opaque_part("other", item)
        require(not waiting, f"No tool output found for calls {[each.id for each in waiting]}.")

    def _tools(self, tools):
        for tool in tools:
            if tool["type"] == "namespace":
                yield from self._tools(tool["tools"])
            else:
                require(tool["type"] != "function" or "name" in tool, "A function needs a 'name'.")
                yield opaque_part("tool", tool, tool.get("name", tool["type"]))

    def _call(self, item):
        require(len(item["call_id"]) <= MAX_CALL_ID, f"call_id too long: {item['call_id']}")
        require(
            item["type"] != "function_call" or (item.get("id") or "fc").startswith("fc"),
            f"Invalid id '{item.get('id')}'. Expected an ID that begins with 'fc'.",
        )
        return Part("call", item[ARGUMENTS[item["type"]]], item["name"], item["call_id"])

    def _check_reasoning(self, items):
        ids = [item["id"] for item in items if item.get("id")]
        require(len(ids) == len(set(ids)), "Duplicate item found in the input.")
        for before, item, after in zip([{}, *items], items, [*items[1:], {}], strict=False):
            name = item.get("id")
            if needed := self._reasoning_before.get(name):
                require(
                    before.get("id") == needed,
                    f"Item '{name}' was provided without its required 'reasoning' item.",
                )
            if item.get("type") == "reasoning":
                kind = after.get("type", "")
                require(
                    after.get("role") == "assistant" or kind.endswith(("_call", "reasoning")),
                    f"Item '{name}' of type 'reasoning' was provided without its following item.",
                )
                issued = self._items.get(name, item).get("encrypted_content")
                require(
                    item.get("encrypted_content") in (None, issued),
                    f"The encrypted content for item {name} could not be verified.",
                )

    def invalid(self, message):
        return Raw(400, {"error": error(message, "input")})

    def overflow(self, request, window):
        refusal = error(OVERFLOW, "input", "context_length_exceeded")
        if not request.stream:
            return Raw(400, {"error": refusal})
        opening = self._response(request, "refused")
        failed = {"status": "failed", "error": {"code": refusal["code"], "message": OVERFLOW}}
        return numbered(
            [
                {"type": "response.created", "response": opening},
                {"type": "response.in_progress", "response": opening},
                {"type": "error", "error": refusal},
                {"type": "response.failed", "response": opening | failed},
            ]
        )

    def _response(self, request, serial):
        return {
            "id": f"resp_{serial}",
            "object": "response",
            "created_at": 1_800_000_000,
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "model": request.json["model"],
            "output": [],
            "parallel_tool_calls": True,
            "previous_response_id": request.json.get("previous_response_id"),
            "tool_choice": request.json.get("tool_choice", "auto"),
            "tools": request.json.get("tools") or [],
            "usage": None,
        }

    def _output(self, reply, serial):
        if reply.thinking is not None:
            yield {
                "id": f"rs_{serial}",
                "type": "reasoning",
                "summary": [{"type": "summary_text", "text": reply.thinking}],
                "encrypted_content": digest(serial, reply.thinking),
            }
        if reply.text or not reply.calls:
            yield {
                "id": f"msg_{serial}",
                "type": "message",
                "status": "completed",
                "role": "assistant",
                "content": [{"type": "output_text", "text": reply.text, "annotations": []}],
            }
        for index, call in enumerate(reply.calls):
            prefix, kind = ("ctc", "custom_tool_call") if call.custom else ("fc", "function_call")
            yield {
                "id": f"{prefix}_{serial}_{index}",
                "type": kind,
                "status": "completed",
                "call_id": call.id,
                "name": call.name,
                ARGUMENTS[kind]: call.text,
            }

    def body(self, request, reply, serial, output_tokens):
        output = list(self._output(reply, serial))
        self._items |= {item["id"]: item for item in output}
        if reply.thinking is not None:
            self._reasoning_before[output[1]["id"]] = output[0]["id"]
        if request.json.get("store") is not False:
            self._histories[f"resp_{serial}"] = self._input(request) + output
        return self._response(request, serial) | {
            "status": "incomplete" if reply.cut_short else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if reply.cut_short else None,
            "output": output,
            "usage": {
                "input_tokens": reply.prompt_tokens,
                "input_tokens_details": {"cached_tokens": request.cached, "cache_write_tokens": 0},
                "output_tokens": output_tokens,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": reply.prompt_tokens + output_tokens,
            },
        }

    def events(self, request, body):
        opening = body | {"status": "in_progress", "output": [], "usage": None}
        events = [event("created", response=opening), event("in_progress", response=opening)]
        for index, item in enumerate(body["output"]):
            empty, inner = STREAMERS[item["type"]](item)
            events.append(event("output_item.added", output_index=index, item=item | empty))
            events += [each | {"item_id": item["id"], "output_index": index} for each in inner]
            events.append(event("output_item.done", output_index=index, item=item))
        return numbered([*events, event(body["status"], response=body)])


def event(kind, **fields):
    return {"type": f"response.{kind}", **fields}


def numbered(events):
    return [each | {"sequence_number": number} for number, each in enumerate(events)]


def stream_part(part, part_event, text_event, **place):
    return [
        event(f"{part_event}.added", part=part | {"text": ""}, **place),
        *(event(f"{text_event}.delta", delta=piece, **place) for piece in deltas(part["text"])),
        event(f"{text_event}.done", text=part["text"], **place),
        event(f"{part_event}.done", part=part, **place),
    ]


def stream_reasoning(item):
    names = "reasoning_summary_part", "reasoning_summary_text"
    # As at OpenAI, the opening event holds only some of the encrypted content.
    empty = {"summary": [], "encrypted_content": item["encrypted_content"][:8]}
    return empty, stream_part(item["summary"][0], *names, summary_index=0)


def stream_message(item):
    names = "content_part", "output_text"
    empty = {"status": "in_progress", "content": []}
    return empty, stream_part(item["content"][0], *names, content_index=0, logprobs=[])


def stream_call(item):
    key = ARGUMENTS[item["type"]]
    name = f"{item['type']}_{key}"
    return {"status": "in_progress", key: ""}, [
        *(event(f"{name}.delta", delta=piece) for piece in deltas(item[key])),
        event(f"{name}.done", name=item["name"], **{key: item[key]}),
    ]


STREAMERS = {"reasoning": stream_reasoning, "message": stream_message}
STREAMERS |= dict.fromkeys(ARGUMENTS, stream_call)
