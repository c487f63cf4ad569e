"""How a window is shared between the prompt and the reply, and what a refusal says of it."""

from collections.abc import Sequence

from foldline.compact import Budget
from foldline.dialects.base import Request
from foldline.dialects.overflow import Overflow
from foldline.history import Tool
from foldline.session.plan import Window
from foldline.tools.catalogue import tokens_of

# A refusal that gives no number only shows that the window is smaller than the request.
GUESSED_SHARE = 0.9
# A lowered output allowance leaves this much slack for a prompt that was counted low.
PROMPT_SLACK = 1.1


def budget_for(request: Request, added: Sequence[Tool], window: Window | None) -> Budget:
    fixed, reply = request.fixed_tokens + tokens_of(added), request.reply_tokens
    if window is None:
        return Budget(None, fixed, reply)
    return Budget(window.tokens, fixed, min(reply, window.tokens // 2), window.reply_counts)


def allowance_for(request: Request, window: Window | None, prompt_tokens: int) -> int:
    """The output allowance: the agent's own, unless that leaves no room for a prompt."""
    asked = request.reply_tokens
    if not (window and window.reply_counts and asked > window.tokens // 2):
        return asked
    left = window.tokens - int(prompt_tokens * PROMPT_SLACK)
    return min(asked, max(left, window.tokens // 8))


def window_behind(overflow: Overflow, known: Window | None, prompt: int, allowance: int) -> Window:
    """The window that refused a request of these sizes."""
    counts = bool(overflow.reply_tokens or (known and known.reply_counts))
    if overflow.window:
        prompt_fitted = 0 < (overflow.prompt_tokens or 0) <= overflow.window
        return Window(overflow.window, "overflow", counts or prompt_fitted).or_smaller(known)
    size = prompt + (allowance if counts else 0)
    return Window(int(size * GUESSED_SHARE), "guess", counts).or_smaller(known)
