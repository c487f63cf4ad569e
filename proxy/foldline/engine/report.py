"""What happened in one turn, for the log, the metrics and the inspector."""

from collections import Counter
from dataclasses import dataclass, field

from foldline.history import Usage
from foldline.session.plan import Trail


@dataclass
class Report:
    dialect: str
    tenant: str
    label: str = ""
    """The name that the agent gave its session, if any."""
    session: str = ""
    turn: int = 0
    model: str = ""
    status: int = 0
    """Zero if the agent left before it had one."""
    passed: str = ""
    """Why the request went through as it came, if it did."""
    declined: str = ""
    """Why foldline refused it, if it did."""
    shadow: bool = False
    tokens_in: int = 0
    """The agent's request, and what was sent for it, as the endpoint is expected to count them."""
    tokens_sent: int = 0
    before: Trail = field(default_factory=Trail)
    """The turn before, counted in the same way."""
    cache_expired: bool = False
    ratio: float = 1.0
    window: int | None = None
    window_source: str = ""
    checkpoints: list[str] = field(default_factory=list)
    """The cause of each."""
    events: Counter[str] = field(default_factory=Counter)
    usage: list[Usage] = field(default_factory=list)
    """Of each round."""
    own_calls: list[tuple[str, Usage]] = field(default_factory=list)
    """The model and usage of each summary that foldline asked for."""
    began: float = 0
    added_seconds: float = 0
    """From the request's last byte to the first sending."""

    @property
    def answered(self) -> bool:
        return 200 <= self.status < 300 and not self.events["budget_errors"]

    def __str__(self) -> str:
        who = " ".join(filter(None, (self.dialect, self.model[:100], self.session, self.label)))
        who = who if who.isprintable() else repr(who)
        if self.declined:
            return f"{who}: {self.status}, refused: {self.declined}"
        if self.passed:
            return f"{who}: {self.status}, passed through ({self.passed})"
        verb = "would be" if self.shadow else "->"
        window = (
            f"of {self.window:,} ({self.window_source})" if self.window else "of no known window"
        )
        done = [f"checkpoint ({cause})" for cause in self.checkpoints]
        done += [f"{name.replace('_', ' ')} x{count}" for name, count in (+self.events).items()]
        sizes = f"{self.tokens_in:,} {verb} {self.tokens_sent:,} tokens {window}"
        return ", ".join([f"{who}: {self.status or 'agent left'}", sizes, *done])
