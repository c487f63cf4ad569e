"""Anthropic Messages."""

from foldline.dialects.messages.request import Messages

__all__ = ["Messages"]
