"""The wire forms that foldline speaks. It never translates between them."""

from foldline.dialects.base import Dialect
from foldline.dialects.chat import Chat

DIALECTS: tuple[Dialect, ...] = (Chat(),)
