"""Anthropic's Messages."""

import json
import re
from itertools import groupby

from .request import Part, content_part, digest, opaque_part, prefixes, require
from .script import Raw, deltas

MAX_MARKS = 4
BINDING_BETA = "thinking-binding-controls-2026-08-01"
ATTRIBUTION = "x-anthropic-billing-header"  # Claude Code's first system block; not in the prompt


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def signature(thinking, prefix):
    return f"{digest(thinking)}.{prefix}"


class Messages:
    name = "messages"
    path = "/messages"
    call_prefix = "toolu_"

    def read(self, request):
        body = request.json
        require(body["messages"], "messages: at least one message is required")
        require("max_tokens" in body or "count_tokens" in request.path, "max_tokens: required")
        parts = [opaque_part("tool", t, t.get("name", "")) for t in body.get("tools") or []]
        for block in blocks(body.get("system") or []):
            if not block["text"].startswith(ATTRIBUTION):
                parts.append(Part("system", block["text"], marked=bool(block.get("cache_control"))))
        prefix = prefixes(parts)[-1]
        may_drop = self._may_drop(request)
        for place, block, part in self._conversation(body["messages"]):
            if block["type"] == "thinking" and not self._is_bound(place, block, prefix):
                require(may_drop, f"{place}: this block is bound to a different conversation")
                request.dropped.append(place)
                continue
            parts.append(part)
            prefix = part.after(prefix)
        marks = sum(part.marked for part in parts) + bool(body.get("cache_control"))
        require(marks <= MAX_MARKS, f"A maximum of 4 blocks with cache_control. Found {marks}.")
        if body.get("cache_control"):
            parts[-1].marked = True
        return parts

    def _may_drop(self, request):
        thinking = request.json.get("thinking") or {}
        if "block_binding" not in thinking:
            return False
        require(
            BINDING_BETA in request.headers.get("anthropic-beta", ""),
            "thinking.block_binding: Extra inputs are not permitted",
        )
        require(thinking["type"] == "adaptive", "thinking.block_binding needs adaptive thinking")
        return thinking["block_binding"].get("prefix_mismatch_behavior") == "drop_block"

    def _is_bound(self, place, block, prefix):
        require(
            block["signature"].startswith(signature(block["thinking"], "")),
            f"{place}: Invalid `signature` in `thinking` block",
        )
        return block["signature"] == signature(block["thinking"], prefix)

    def _conversation(self, messages):
        """Each block with its place and its part. Neighbours of one role are one turn."""
        waiting, used, last_role = {}, set(), None
        for role, turn in groupby(enumerate(messages), lambda each: each[1]["role"]):
            require(role in ("user", "assistant", "system"), f"Unexpected role {role}")
            require(role != "system" or last_role == "user", "system must follow a user message")
            asked, waiting, last_role = waiting, {}, role
            for place, block in self._blocks(turn):
                part = self._part(role, place, block)
                if part.kind == "result":
                    require(part.id in asked, f"{place}: unexpected `tool_use_id` {part.id}")
                    part.name = asked.pop(part.id)
                else:
                    self._require_answered(asked)
                if part.kind == "call":
                    require(part.id not in used, f"{place}: `tool_use` ids must be unique")
                    used.add(part.id)
                    waiting[part.id] = part.name
                yield place, block, part
            self._require_answered(asked)
        self._require_answered(waiting)

    def _blocks(self, turn):
        for number, message in turn:
            require(message["content"], f"messages.{number}: content must be non-empty")
            for index, block in enumerate(blocks(message["content"])):
                yield f"messages.{number}.content.{index}", block

    def _require_answered(self, calls):
        require(not calls, f"`tool_use` ids without `tool_result` right after: {list(calls)}")

    def _part(self, role, place, block):
        match block["type"]:
            case "text":
                require(block["text"].strip(), f"{place}: text blocks must be non-empty")
                part = Part(role, block["text"])
            case "thinking":
                require("cache_control" not in block, f"{place}: thinking cannot be marked")
                part = Part("thinking", block["thinking"])
            case "tool_use":
                require(re.fullmatch(r"[\w-]{1,64}", block["id"], re.A), f"{place}: invalid id")
                require(isinstance(block["input"], dict), f"{place}: input must be an object")
                part = Part("call", json.dumps(block["input"]), block["name"], block["id"])
            case "tool_result":
                part = content_part("result", block.get("content"), id=block["tool_use_id"])
                part.marked = any(
                    b.get("cache_control") for b in blocks(block.get("content") or [])
                )
            case "image" | "document":
                part = Part(role, "", media=1)
            case _:
                part = opaque_part("other", block)
        part.marked |= bool(block.get("cache_control"))
        return part

    def invalid(self, message):
        error = {"type": "invalid_request_error", "message": message}
        return Raw(400, {"type": "error", "error": error, "request_id": "req_refused"})

    def overflow(self, request, window):
        return self.invalid(f"prompt is too long: {request.tokens} tokens > {window} maximum")

    def body(self, request, reply, serial, output_tokens):
        content = []
        if reply.thinking is not None:
            signed = signature(reply.thinking, prefixes(request.parts)[-1])
            content.append({"type": "thinking", "thinking": reply.thinking, "signature": signed})
        if reply.text:
            content.append({"type": "text", "text": reply.text})
        content += [
            {"type": "tool_use", "id": call.id, "name": call.name, "input": json.loads(call.text)}
            for call in reply.calls
        ]
        stop = "max_tokens" if reply.cut_short else "tool_use" if reply.calls else "end_turn"
        return {
            "id": f"msg_{serial}",
            "type": "message",
            "role": "assistant",
            "model": request.json["model"],
            "content": content,
            "stop_reason": stop,
            "stop_sequence": None,
            "usage": {
                "input_tokens": max(0, reply.prompt_tokens - request.cached - request.written),
                "cache_read_input_tokens": request.cached,
                "cache_creation_input_tokens": request.written,
                "output_tokens": output_tokens,
            },
        }

    def events(self, request, body):
        usage = body["usage"]
        opening = body | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        yield {"type": "message_start", "message": opening}
        yield {"type": "ping"}
        for index, block in enumerate(body["content"]):
            empty, pieces = self._stream_block(block)
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            for delta in pieces:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        stop = {"stop_reason": body["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": stop, "usage": usage}
        yield {"type": "message_stop"}

    def _stream_block(self, block):
        kind = block["type"]
        if kind == "tool_use":
            pieces = deltas(json.dumps(block["input"]))
            return {"input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in pieces]
        pieces = [{"type": f"{kind}_delta", kind: piece} for piece in deltas(block[kind])]
        if kind == "text":
            return {"text": ""}, pieces
        signed = {"type": "signature_delta", "signature": block["signature"]}
        return {"thinking": "", "signature": ""}, [*pieces, signed]
