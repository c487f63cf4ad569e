"""The items of a Responses history. A type that is unknown here is never folded."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from foldline.dialects.content import definition, legible, read_content, reworded, sealed_tokens
from foldline.dialects.element import Element
from foldline.dialects.wire import Json, dump, load
from foldline.history import Call, Item, Role

ROLES = {
    "system": Role.SYSTEM,
    "developer": Role.SYSTEM,
    "user": Role.USER,
    "assistant": Role.ASSISTANT,
}
# The calls that the agent defines itself, with the field that holds their arguments.
ARGUMENTS = {"function_call": "arguments", "custom_tool_call": "input"}
BUILT_IN_ARGUMENTS = ("call_id", "action", "actions", "operation", "arguments")
# Outputs whose `output` takes any text.
WORDED = frozenset({*ARGUMENTS, "local_shell_call", "shell_call", "apply_patch_call"})
LASTING = frozenset(
    {
        "item_reference",  # what it names is not here, so it could not be recalled
        "mcp_approval_request",
        "mcp_list_tools",
        "program",
        "program_output",
        "tool_search_output",
    }
)


# Each turn reads `offers` of every item, which slots make much quicker.
@dataclass(eq=False, slots=True)
class Entry(Element):
    kind: str = "message"
    offers: tuple[Item, ...] = ()
    """The tools of an `additional_tools` item."""

    @cached_property
    def unlinked(self) -> bytes:
        return unlinked(load(self.wire or write_item(self)))


def unlinked(item: Json) -> bytes:
    """The item, for a history without reasoning: its id would tie it to the reasoning before it."""
    kind = kind_of(item)
    if kind == "message" or kind in ARGUMENTS:
        return dump({key: value for key, value in item.items() if key != "id"})
    return b"" if kind == "reasoning" else dump(item)


def kind_of(item: Json) -> str:
    return str(item.get("type") or ("message" if "role" in item else "item_reference"))


def read_item(wire: bytes) -> tuple[Entry]:
    item = load(wire)
    entry = _entry(kind_of(item), item)
    entry.wire, entry.kind = wire, kind_of(item)
    entry.lasting = bool(
        entry.kind in LASTING
        or item.get("async")
        or item.get("approval_request_id")
        or "caller_id" in (item.get("caller") or ())
    )
    return (entry,)


def _entry(kind: str, item: Json) -> Entry:
    if kind == "message":
        return _message(item)
    if kind == "reasoning":
        parts = [*(item.get("summary") or ()), *(item.get("content") or ())]
        text = "\n".join([part.get("text") or "" for part in parts])
        sealed = sealed_tokens(item.get("encrypted_content") or "", text)
        return Entry(Role.ASSISTANT, reasoning=text, hidden_tokens=sealed, rigid=True, leads=True)
    if kind == "item_reference":
        return Entry(Role.ASSISTANT, rigid=True, leads=item["id"].startswith("rs_"))
    if kind == "additional_tools":
        return Entry(Role.SYSTEM, rigid=True, offers=tuple(definitions(item["tools"])))
    if call := call_of(item):
        return Entry(Role.ASSISTANT, calls=(call,), rigid=True)
    if (call_id := answered_by(item)) is not None:
        return _result(kind, item, call_id)
    text, hidden_tokens = legible(item)
    if kind.endswith("_call") or kind in LASTING:
        # What the endpoint's own tools did counts as reasoning: it is recalled, and may be dropped.
        return Entry(Role.ASSISTANT, reasoning=text, hidden_tokens=hidden_tokens, rigid=True)
    return Entry(Role.SYSTEM, text, hidden_tokens=hidden_tokens, rigid=True)


def _message(item: Json) -> Entry:
    role = ROLES[item["role"]]
    text, attachment, tokens = read_content(
        item.get("content"), "" if role is Role.ASSISTANT else "\n"
    )
    return Entry(role, text, attachment=attachment, hidden_tokens=tokens)


def _result(kind: str, item: Json, call_id: str) -> Entry:
    text, attachment, tokens = read_content(_output_of(item))
    return Entry(
        Role.RESULT,
        text,
        call_id=call_id,
        failed=item.get("status") == "failed",
        attachment=attachment,
        hidden_tokens=tokens,
        rigid=kind.removesuffix("_output") not in WORDED,
    )


def _output_of(item: Json) -> Any:
    """What a message or an output of any type holds, as content."""
    kind = kind_of(item)
    output: Any = item.get("output", item.get("content"))
    if kind == "shell_call_output":
        return "\n".join(filter(None, (run.get(k) for run in output for k in ("stdout", "stderr"))))
    if kind == "computer_call_output":
        return [output | {"type": "input_image"}]
    if kind == "message" or kind.removesuffix("_output") in WORDED:
        return output
    return legible(item).text


def call_of(item: Json) -> Call | None:
    """The call that an item makes, if an output has to answer it."""
    kind = kind_of(item)
    if kind in ARGUMENTS:
        return Call(*(str(item.get(key) or "") for key in ("call_id", "name", ARGUMENTS[kind])))
    if kind == "mcp_approval_request":
        arguments = {"id": item["id"], "name": item.get("name")}
        return Call(str(item["id"]), kind, dump(arguments).decode())
    if kind.endswith("_call") and item.get("call_id"):
        # With its id in them, no guard takes such a call for a repeat: text could not answer it.
        arguments = {key: item[key] for key in BUILT_IN_ARGUMENTS if item.get(key)}
        return Call(str(item["call_id"]), kind, dump(arguments).decode())
    return None


def answered_by(item: Json) -> str | None:
    """The id of the call that an item answers."""
    kind = kind_of(item)
    if kind == "mcp_approval_response":
        return str(item["approval_request_id"])
    if kind == "local_shell_call_output":
        return str(item.get("call_id") or item["id"])
    return item.get("call_id") if kind.endswith("_output") and kind != "program_output" else None


def definitions(tools: list[Json]) -> Iterator[Item]:
    for tool in tools:
        if tool.get("type") == "namespace":
            yield from definitions(tool["tools"])
        else:
            yield definition(b"", str(tool.get("name") or tool.get("type", "")), tool)


def write_item(item: Item, call_kind: str = "function_call") -> bytes:
    source = load(item.source.wire) if item.source and item.source.wire else {}
    text_type = "output_text" if item.role is Role.ASSISTANT else "input_text"
    content = reworded(_output_of(source) if source else None, item, text_type)
    if item.role is not Role.RESULT:
        if item.role is Role.ASSISTANT and isinstance(content, list):
            content[0].setdefault("annotations", [])
        message = source if isinstance(item, Entry) else {"type": "message", "role": item.role}
        return dump(message | {"content": content})
    if not isinstance(item, Entry):
        source = {"type": f"{call_kind}_output", "call_id": item.call_id}
        source |= {"status": "failed"} if call_kind == "apply_patch_call" else {}
    if source["type"] == "shell_call_output":
        last = (source.get("output") or [{"outcome": {"type": "exit", "exit_code": 1}}])[-1]
        content = [last | {"stdout": item.text, "stderr": ""}]
    return dump(source | {"output": content})
