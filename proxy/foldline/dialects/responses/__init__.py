"""OpenAI Responses."""

from foldline.dialects.responses.request import Compaction, Responses

__all__ = ["Compaction", "Responses"]
