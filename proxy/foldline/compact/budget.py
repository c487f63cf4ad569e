"""How much fits: the window, less what cannot be folded, in the endpoint's own tokens."""

from dataclasses import dataclass

from foldline.compact.state import FoldState

# A report under the local count is no reason to fold later, and one past three times it is noise.
LOWEST_RATIO, HIGHEST_RATIO = 1.0, 3.0
# Agents ask for their model's whole output allowance and seldom use it.
LARGEST_REPLY_SHARE = 0.125


@dataclass(frozen=True)
class Budget:
    window: int | None
    fixed: int
    """Instructions and tools, by the local count."""
    reply: int = 0
    """The output allowance that the request asks for."""
    reply_counts: bool = False
    """The endpoint is known to refuse a prompt that leaves less than that allowance."""

    @property
    def limit(self) -> int | None:
        """The largest prompt that leaves room for the reply."""
        if self.window is None:
            return None
        if self.reply_counts and self.reply < self.window:
            return self.window - self.reply
        return self.window - min(self.reply, int(self.window * LARGEST_REPLY_SHARE))


def calibration(state: FoldState) -> float:
    """Endpoint tokens for each token of the local count."""
    if not state.counted or not state.reported:
        return 1.0
    return min(max(state.reported / state.counted, LOWEST_RATIO), HIGHEST_RATIO)
