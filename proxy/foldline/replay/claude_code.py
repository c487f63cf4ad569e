"""Claude Code's session logs: a tree of entries, each naming its parent.

A reply is logged one block to an entry, and parallel results hang from different blocks, so a walk
along the parents would lose some. Entries are first gathered into nodes: a reply with all of its
results, or a user's message. Rewinds, sub-agents and compactions then follow from the tree.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from foldline.dialects.messages.message import as_blocks
from foldline.dialects.wire import Json
from foldline.replay.files import Record, reading
from foldline.replay.forms import MESSAGES
from foldline.replay.recording import (
    Exchange,
    History,
    Message,
    Recording,
    message_of,
    restore_unlogged,
)

# What it sends beside its history, as far as that bears on folding.
FIELDS: Json = {"max_tokens": 32_000, "cache_control": {"type": "ephemeral"}}
PROMPT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
# The "model" of notices, such as API errors, that Claude Code writes itself.
NO_MODEL = "<synthetic>"


@dataclass(eq=False)
class Node:
    parent: Node | None
    place: str
    agent: str
    role: str = "user"
    blocks: list[Json] = field(default_factory=list)
    results: list[Json] = field(default_factory=list)
    reminders: list[Json] = field(default_factory=list)
    """Claude Code's own notes and attachments, which it sends after any results."""
    model: str = ""
    """Of a reply that the endpoint was asked for."""
    reported: int = 0

    def messages(self) -> list[Message]:
        contents = ((self.role, self.blocks), ("user", self.results + self.reminders))
        return [
            message_of(MESSAGES, {"role": role, "content": content}, self.place)
            for role, content in contents
            if content
        ]


def is_entry(value: Json) -> bool:
    return "parentUuid" in value or {"sessionId", "message"} <= value.keys()


def read_claude_code(records: Sequence[Record]) -> Recording:
    tree = Tree()
    for place, entry in records:
        with reading(place, "a Claude Code entry"):
            tree.add(entry, place)
    histories: dict[Node | None, History] = {}
    by_agent: dict[str, list[Exchange]] = defaultdict(list)
    fields: dict[str, Json] = defaultdict(FIELDS.copy)
    exchanges = []
    for node in tree.nodes:
        before, messages = histories.get(node.parent) or History.of(), node.messages()
        histories[node] = before.then(*messages)
        if node.model and before.length:
            exchanges.append(
                Exchange(
                    MESSAGES, fields[node.agent], node.model, before, messages[:1], node.reported
                )
            )
            by_agent[node.agent].append(exchanges[-1])
    for own in by_agent.values():
        restore_unlogged(own, "system")
    return Recording("claude-code", exchanges)


class Tree:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        """Each after its parent."""
        self._by_entry: dict[str, Node | None] = {}
        self._by_reply: dict[tuple[Node | None, str], Node] = {}
        self._callers: dict[str, Node] = {}
        self._latest: dict[str, Node | None] = {}
        self._preserved: dict[str, Json] = {}

    def add(self, entry: Json, place: str) -> None:
        """Titles and the like have no id, and a resumed session logs its entries again."""
        name = entry.get("uuid")
        if not name or name in self._by_entry:
            return
        agent = f"sub-agent {entry.get('agentId')}" if entry.get("isSidechain") else ""
        # A parent that was never logged is most likely the entry before.
        parent = entry.get("parentUuid", "")
        node = None if parent is None else self._by_entry.get(parent, self._latest.get(agent))
        message = entry.get("message")
        role = message["role"] if isinstance(message, dict) else entry.get("type")
        if role == "user" and entry.get("isMeta") and node and node.results:
            node.reminders += as_blocks(entry["message"]["content"])
        elif role == "user":
            node = self._user(entry["message"], Node(node, place, agent))
        elif role == "assistant" and not entry.get("isApiErrorMessage"):
            node = self._assistant(entry["message"], Node(node, place, agent, "assistant"))
        elif node and isinstance(notes := entry.get("rendered"), list):
            node.reminders += [block for note in notes for block in as_blocks(note["content"])]
        elif segment := (entry.get("compactMetadata") or {}).get("preservedSegment"):
            self._preserved[segment["anchorUuid"]] = segment
        if name in self._preserved:
            node = self._with_preserved(node, self._preserved.pop(name))
        self._by_entry[name] = self._latest[agent] = node

    def _user(self, message: Json, node: Node) -> Node | None:
        last = node.parent
        for block in as_blocks(message["content"]):
            if block["type"] == "tool_result" and block["tool_use_id"] in self._callers:
                last = self._callers.pop(block["tool_use_id"])
                last.results.append(block)
            else:
                node.blocks.append(block)
        return self._kept(node) if node.blocks else last

    def _assistant(self, message: Json, node: Node) -> Node:
        reply = self._by_reply.get((node.parent, message.get("id", "")))
        if reply is None:
            reply = self._kept(node)
            model = str(message.get("model") or "unknown")
            reply.model = "" if model == NO_MODEL else model
            if message.get("id"):
                self._by_reply[node.parent, message["id"]] = reply
                self._by_reply[reply, message["id"]] = reply
        usage = message.get("usage") or {}
        reply.reported = sum(int(usage.get(key) or 0) for key in PROMPT_COUNTS) or reply.reported
        for block in as_blocks(message["content"]):
            if block not in reply.blocks:
                reply.blocks.append(block)
                if block["type"] == "tool_use":
                    self._callers[block["id"]] = reply
        return reply

    def _with_preserved(self, anchor: Node | None, segment: Json) -> Node | None:
        """A compaction may keep some recent messages, which are not logged a second time."""
        head, node = (self._by_entry.get(segment[end]) for end in ("headUuid", "tailUuid"))
        kept = []
        while head and node and node is not head.parent:
            kept.append(node)
            node = node.parent
        for old in reversed(kept):
            anchor = self._kept(replace(old, parent=anchor, model=""))
        return anchor

    def _kept(self, node: Node) -> Node:
        self.nodes.append(node)
        return node
