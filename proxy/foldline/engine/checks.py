"""The guards at work on one request: which of them apply, and a count of what they do."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from foldline.dialects.base import Request
from foldline.dialects.reply import Round, error_in
from foldline.engine.ports import Declined
from foldline.engine.report import Report
from foldline.guards import Guards, Repeats, repetition
from foldline.history import Call, Item

# Why a reply would reach the agent unread, and the status with which it is refused.
UNCHECKABLE = {
    "held_by_endpoint": (400, "the endpoint holds its history: send the whole history instead"),
    "not_understood": (400, "foldline does not understand its body"),
    "several_choices": (400, "it asks for several choices: leave `n` at 1"),
    "other_route": (403, "foldline does not read this route's replies"),
    "redirected": (502, "the endpoint redirects it: give foldline the new address as its upstream"),
    "internal_error": (500, "foldline failed on it; see its log"),
}


def unchecked(reason: str, report: Report) -> Declined:
    """The path guard fails closed: with it on, a request that it cannot follow is not sent."""
    status, why = UNCHECKABLE[reason]
    return _declined(status, f"this request, since {why}", report)


def _declined(status: int, what: str, report: Report) -> Declined:
    report.events["paths_refused"] += 1
    return Declined(status, f"foldline's path guard is on and cannot check {what}.")


class Checks:
    """Serves one turn. Only the path guard also works where foldline does not fold."""

    def __init__(
        self, request: Request, guards: Guards, repeats: int, report: Report, *, folding: bool
    ) -> None:
        self._request, self._guards, self._report = request, guards, report
        self.strict = guards.paths is not None
        if self.strict and request.choices > 1:
            raise unchecked("several_choices", report)
        self.repeats_in_a_row = repeats
        self._hinting = folding and guards.hints
        self._hinted = 0
        # A request that forces a tool leaves the model no other way to go on.
        self._steering = folding and request.can_recall and not request.untouchable
        times = guards.stop_after_repeats if self._steering else None
        self._loop = repetition.loop_in(request.history, times) if times else None

    @cached_property
    def rejects(self) -> bool:
        """A whole reply may be dropped, so every call waits, if the agent has a search at all."""
        searches, tools = self._guards.searches, self._request.tools
        wanted = self._steering and searches.mode is Repeats.REJECT
        return wanted and any(searches.watches(tool.call_id) for tool in tools)

    def may_stop(self, tool: str) -> bool:
        if self.strict or self._loop or self.rejects:
            return True
        return self._steering and self._guards.searches.watches(tool)

    def begin(self, round_: Round, history: Sequence[Item]) -> None:
        """Take up the reply to this history. Raises Declined if it may hold an unread call."""
        if self._hinting and len(history) != self._hinted and repetition.newest_is_hinted(history):
            self._hinted = len(history)
            self._report.events["repetition_hints"] += 1
        broken = round_.error or not round_.finished
        # A stream without calls has been read to its end, and its error passes as it is.
        if self.strict and broken and (round_.calls or not self._request.stream):
            cause = error_in(round_.error).get("message") if round_.error else "it broke off"
            raise _declined(502, f"the endpoint's reply: {cause!r:.300}", self._report)

    def stops_the_run(self, calls: Sequence[Call]) -> bool:
        if self._loop is None or repetition.signatures(calls) != self._loop:
            return False
        self._report.events["runs_stopped"] += 1
        return True

    def refusals(self, calls: Sequence[Call], own: Collection[int]) -> dict[int, str]:
        """Why the path guard refuses the calls at these places."""
        if (paths := self._guards.paths) is None:
            return {}
        theirs = ((at, call) for at, call in enumerate(calls) if at not in own)
        reasons = {at: reason for at, call in theirs if (reason := paths.refusal(call))}
        self._count("paths_refused", len(reasons))
        return reasons

    def repeats(self, round_: Round, *, must_pass: bool) -> Mapping[int, Item]:
        """The earlier results of the searches that are held, by the places of their calls."""
        if not self._steering or round_.error or not round_.finished:
            return {}
        request = self._request
        self.repeats_in_a_row, held, passed = self._guards.searches.rule(
            round_.calls, request.history, request.tools, self.repeats_in_a_row, must_pass=must_pass
        )
        self._count("searches_held", len(held))
        self._count("searches_passed", passed)
        return held

    def _count(self, event: str, times: int) -> None:
        if times:
            self._report.events[event] += times
