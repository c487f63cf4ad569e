"""A conversation in no dialect: its items, the steps that they form, and their references."""

from foldline.history.item import Call, Item, Role, Tool, Usage, fingerprint, reference, to_bytes
from foldline.history.lines import split_lines
from foldline.history.originals import Originals, run_reference
from foldline.history.outline import Outline
from foldline.history.steps import Step, settled_length, steps_of
from foldline.history.tokens import count_tokens

__all__ = [
    "Call",
    "Item",
    "Originals",
    "Outline",
    "Role",
    "Step",
    "Tool",
    "Usage",
    "count_tokens",
    "fingerprint",
    "reference",
    "run_reference",
    "settled_length",
    "split_lines",
    "steps_of",
    "to_bytes",
]
