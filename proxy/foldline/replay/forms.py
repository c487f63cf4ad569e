"""What only a replay needs of a dialect: to write the agent's side and the endpoint's."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar

from foldline.dialects.base import Dialect
from foldline.dialects.chat import Chat
from foldline.dialects.messages import Messages
from foldline.dialects.messages.message import as_blocks
from foldline.dialects.responses import Responses
from foldline.dialects.wire import Json

ANY_OBJECT = {"type": "object"}
# Said where a recording has no reply: after its last request, and in a round that it never had.
STAND_IN: Json = {"role": "assistant", "content": "Done."}


class Form(ABC):
    dialect: ClassVar[Dialect]
    history_key: ClassVar[str] = "messages"

    @abstractmethod
    def tool(self, name: str) -> Json:
        """A definition for a tool of which only the name is known."""

    @abstractmethod
    def response(self, reply: Sequence[Json], prompt_tokens: int) -> Json: ...


class ChatForm(Form):
    dialect = Chat()

    def tool(self, name: str) -> Json:
        return {"type": "function", "function": {"name": name, "parameters": ANY_OBJECT}}

    def response(self, reply: Sequence[Json], prompt_tokens: int) -> Json:
        choice = {"message": reply[0], "finish_reason": "stop"}
        return {"choices": [choice], "usage": {"prompt_tokens": prompt_tokens}}


class ResponsesForm(Form):
    dialect = Responses()
    history_key = "input"

    def tool(self, name: str) -> Json:
        return {"type": "function", "name": name, "parameters": ANY_OBJECT}

    def response(self, reply: Sequence[Json], prompt_tokens: int) -> Json:
        return {"status": "completed", "output": reply, "usage": {"input_tokens": prompt_tokens}}


class MessagesForm(Form):
    dialect = Messages()

    def tool(self, name: str) -> Json:
        return {"name": name, "input_schema": ANY_OBJECT}

    def response(self, reply: Sequence[Json], prompt_tokens: int) -> Json:
        content = [block for message in reply for block in as_blocks(message.get("content"))]
        return {"content": content, "usage": {"input_tokens": prompt_tokens}}


CHAT, RESPONSES, MESSAGES = ChatForm(), ResponsesForm(), MessagesForm()

# The fields, roles and types of a body, its tools, its messages and their parts that give it away.
_SIGNS: dict[Form, set[str]] = {
    RESPONSES: {"input", "function_call_output", "call_id", "input_text", "output_text"},
    CHAT: {"tool_calls", "tool_call_id", "function", "image_url", "reasoning_content"},
    MESSAGES: {"system", "input_schema", "tool_use", "tool_result", "thinking", "image"},
}


def form_shown_by(body: Json) -> Form | None:
    """None for plain text, which is the same in Chat and in Messages."""
    if "input" in body:
        return RESPONSES
    members = _objects([*_objects(body.get("tools")), *_objects(body.get("messages"))])
    parts = [part for member in members for part in _objects(member.get("content"))]
    words = {key for member in members for key in member} | ({"system"} & body.keys())
    words |= {str(part.get("type")) for part in parts}
    return next((form for form, signs in _SIGNS.items() if signs & words), None)


def _objects(value: object) -> list[Json]:
    members: Iterable[object] = value if isinstance(value, list) else ()
    return [member for member in members if isinstance(member, dict)]
