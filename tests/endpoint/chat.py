"""OpenAI's Chat Completions."""

from .request import Part, content_part, opaque_part, require
from .script import Raw, deltas

MAX_TOOLS = 128
MAX_CALL_ID = 40


def error(message, param=None, code=None):
    return {"message": message, "type": "invalid_request_error", "param": param, "code": code}


class Chat:
    name = "chat"
    path = "/chat/completions"
    call_prefix = "call_"

    def read(self, request):
        tools = request.json.get("tools")
        require(tools != [], "Invalid 'tools': empty array.")
        require(len(tools or []) <= MAX_TOOLS, "Invalid 'tools': array too long.")
        require(tools or not request.json.get("tool_choice"), "'tool_choice' needs 'tools'.")
        require(request.json["messages"], "Invalid 'messages': empty array.")
        require(
            request.stream or not request.json.get("stream_options"),
            "'stream_options' is only allowed when 'stream' is enabled.",
        )
        for tool in tools or []:
            yield opaque_part("tool", tool, tool[tool["type"]]["name"])
        waiting = []
        for message in request.json["messages"]:
            if message["role"] == "tool":
                yield self._result(message, waiting)
                continue
            self._require_answered(waiting)
            if message["role"] == "assistant":
                waiting = [self._call(each) for each in message.get("tool_calls") or []]
                yield from self._assistant(message)
                yield from waiting
            else:
                kind = {"system": "system", "developer": "system", "user": "user"}[message["role"]]
                yield content_part(kind, message["content"])
        self._require_answered(waiting)

    def _assistant(self, message):
        require(message.get("tool_calls") != [], "Invalid 'tool_calls': empty array.")
        require(
            message.get("content") is not None or message.get("tool_calls"),
            "An assistant message needs 'content' or 'tool_calls'.",
        )
        if message.get("reasoning_content"):
            yield Part("thinking", message["reasoning_content"])
        if message.get("content"):
            yield content_part("assistant", message["content"])

    def _call(self, call):
        require(len(call["id"]) <= MAX_CALL_ID, f"Call id too long: {call['id']}")
        body = call[call["type"]]
        text = body["input" if call["type"] == "custom" else "arguments"]
        require(isinstance(text, str), "A call's arguments must be a string.")
        return Part("call", text, body["name"], call["id"])

    def _result(self, message, waiting):
        call = next((each for each in waiting if each.id == message["tool_call_id"]), None)
        require(call, "A message with role 'tool' must answer a preceding 'tool_calls'.")
        waiting.remove(call)
        return content_part("result", message["content"], name=call.name, id=call.id)

    def _require_answered(self, waiting):
        require(not waiting, f"These calls have no tool message: {[each.id for each in waiting]}")

    def invalid(self, message):
        return Raw(400, {"error": error(message)})

    def overflow(self, request, window):
        message = (
            f"This model's maximum context length is {window} tokens. However, your messages "
            f"resulted in {request.tokens} tokens. Please reduce the length of the messages."
        )
        return Raw(400, {"error": error(message, "messages", "context_length_exceeded")})

    def body(self, request, reply, serial, output_tokens):
        message = {"role": "assistant", "content": reply.text or (None if reply.calls else "")}
        if reply.thinking is not None:
            message["reasoning_content"] = reply.thinking
        if reply.calls:
            message["tool_calls"] = [
                {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.text}}
                for c in reply.calls
            ]
        finish = "length" if reply.cut_short else "tool_calls" if reply.calls else "stop"
        return {
            "id": f"chatcmpl-{serial}",
            "object": "chat.completion",
            "created": 1_800_000_000,
            "model": request.json["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": reply.prompt_tokens,
                "completion_tokens": output_tokens,
                "total_tokens": reply.prompt_tokens + output_tokens,
                "prompt_tokens_details": {"cached_tokens": request.cached},
            },
        }

    def events(self, request, body):
        head = {key: body[key] for key in ("id", "created", "model")}
        head["object"] = "chat.completion.chunk"

        def chunk(finish=None, **delta):
            return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        [choice] = body["choices"]
        yield chunk(role="assistant", content="")
        for key in ("reasoning_content", "content"):
            for piece in deltas(choice["message"].get(key) or ""):
                yield chunk(**{key: piece})
        for index, call in enumerate(choice["message"].get("tool_calls", [])):
            opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
            yield chunk(tool_calls=[opening])
            for piece in deltas(call["function"]["arguments"]):
                yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
        yield chunk(choice["finish_reason"])
        if (request.json.get("stream_options") or {}).get("include_usage"):
            yield head | {"choices": [], "usage": body["usage"]}
        yield b"data: [DONE]\n\n"
