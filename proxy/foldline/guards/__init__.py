"""What foldline checks in a reply's calls before the agent gets them."""

from dataclasses import dataclass, field

from foldline.guards.paths import PathGuard
from foldline.guards.searches import Repeats, SearchGuard

__all__ = ["Guards", "PathGuard", "Repeats", "SearchGuard"]


@dataclass(frozen=True)
class Guards:
    searches: SearchGuard = field(default_factory=SearchGuard)
    hints: bool = True
    stop_after_repeats: int | None = None
    paths: PathGuard | None = None
