"""The one line that foldline prints when the agent has ended."""

from collections.abc import Sequence
from pathlib import Path

from foldline.engine.report import Report


def closing_line(reports: Sequence[Report], log: Path) -> str:
    turns = [report for report in reports if report.tokens_in and not report.passed]
    if not reports:
        return "no tokens saved, since no model call came through the proxy"
    if not turns:
        return f"no tokens saved in {_counted(len(reports), 'request')}; {log} says why"
    asked = sum(turn.tokens_in for turn in turns)
    hidden_rounds = (usage for turn in turns for usage in turn.usage[:-1])
    sent = sum(turn.tokens_sent for turn in turns) + sum(usage.prompt for usage in hidden_rounds)
    folds = sum(len(turn.checkpoints) for turn in turns)
    return (
        f"{'would have sent' if turns[0].shadow else 'sent'} {sent:,} prompt tokens for the "
        f"agent's {asked:,} ({abs(asked - sent) / asked:.0%} {'more' if sent > asked else 'saved'})"
        f" in {_counted(len(turns), 'call')}, with {_counted(folds, 'fold')}"
    )


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
