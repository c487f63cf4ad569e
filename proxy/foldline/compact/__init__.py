"""What the model is shown of a history.

The answer is a pure function of the history, the rules and the last `Checkpoint`. So a plan holds
a few numbers and no text, and any replica derives the same prompt from it.
"""

from foldline.compact.budget import Budget
from foldline.compact.context import Context
from foldline.compact.policy import Cause, Signals
from foldline.compact.rules import Mechanism, Policy, Rules
from foldline.compact.state import RECOVERY_STEPS, Checkpoint, FoldState
from foldline.compact.view import View

__all__ = [
    "RECOVERY_STEPS",
    "Budget",
    "Cause",
    "Checkpoint",
    "Context",
    "FoldState",
    "Mechanism",
    "Policy",
    "Rules",
    "Signals",
    "View",
]
