"""The sizes of one turn: for its report, for the next turn's, and for a budget error."""

from collections import Counter

from foldline.compact import Context
from foldline.engine.parsing import Parsed
from foldline.engine.report import Report
from foldline.history import Role
from foldline.session.plan import Trail, Window

FILLERS = {
    Role.SYSTEM: "instructions",
    Role.USER: "user messages",
    Role.ASSISTANT: "the model's calls and text",
    Role.RESULT: "tool results",
}


class Gauge:
    def __init__(self, parsed: Parsed, before: Trail, report: Report) -> None:
        self._parsed, self._before, self._report = parsed, before, report

    @property
    def unfolded(self) -> int:
        """The agent's request, by the local count."""
        return self._parsed.request.fixed_tokens + self._parsed.keys.outline.tokens

    def read(self, context: Context, window: Window | None) -> None:
        """Report this as what is sent."""
        report, before, ratio = self._report, self._before, context.ratio
        report.ratio, report.tokens_sent = ratio, context.projected
        report.tokens_in = round(self.unfolded * ratio)
        sizes = round(before.tokens_in * ratio), round(before.tokens_sent * ratio)
        report.before = Trail(*sizes, before.cached)
        for name, count in context.view.tally.items():
            report.events[name] = max(count - before.tally.get(name, 0), report.events[name])
        if window:
            report.window, report.window_source = window.tokens, window.source

    def trail(self, context: Context) -> Trail:
        cached = any(usage.cached or usage.cache_written for usage in self._report.usage)
        tally = dict(context.view.tally)
        return Trail(self.unfolded, context.counted, cached or self._before.cached, tally)

    def what_fills(self, context: Context) -> str:
        request = self._parsed.request
        sizes = Counter({"tool definitions": sum(tool.tokens for tool in request.tools)})
        for item in (*request.instructions, *context.items):
            sizes[FILLERS[item.role]] += item.tokens
        ratio = context.ratio
        parts = (f"{name} {round(size * ratio):,}" for name, size in (+sizes).most_common())
        return f"foldline has folded all that it can. What is left, in tokens: {'; '.join(parts)}."
