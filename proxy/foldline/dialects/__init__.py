"""The wire forms that foldline speaks. It never translates between them."""

from foldline.dialects.base import Dialect
from foldline.dialects.chat import Chat
from foldline.dialects.messages import Messages
from foldline.dialects.responses import Compaction, Responses

DIALECTS: tuple[Dialect, ...] = (Chat(), Responses(), Messages(), Compaction())
