"""OpenAI Chat Completions."""

from foldline.dialects.chat.request import Chat

__all__ = ["Chat"]
