"""All that is remembered about folding from one turn to the next."""

from msgspec import Struct

RECOVERY_STEPS = 4


class Checkpoint(Struct, frozen=True, omit_defaults=True):
    at: int
    """How many items of the history it covers. Later ones are admitted one by one."""
    room: int
    """The tokens, by the local count, for the digest and the recent steps."""
    severity: int = 0
    """How many recovery steps were needed. Each halves what is left beside the orders."""
    notes: str = ""
    """Text that must stay in sight, such as the task board."""
    summary: str = ""
    """A model's account of the folded run, which stands in for the mechanical digest."""
    limit: int = 1 << 40
    """The most that the items covered may take, however large the newest step is."""
    outgrown: bool = False
    """The conversation has outgrown its window, so what is spared until then may be folded too."""


class FoldState(Struct, frozen=True, omit_defaults=True):
    checkpoint: Checkpoint | None = None
    counted: int = 0
    """The local count of the last request that the endpoint reported on."""
    reported: int = 0
