"""What became of each file, and the same as JSON."""

from collections.abc import Sequence
from typing import NamedTuple

from foldline.dialects.wire import Json
from foldline.replay.score import Pair, Score


class Replayed(NamedTuple):
    file: str
    kind: str
    score: Score


class Skipped(NamedTuple):
    file: str
    error: str


def total_of(runs: Sequence[Replayed]) -> Score:
    return Score(outcome for run in runs for outcome in run.score.outcomes)


def as_json(runs: Sequence[Replayed], skipped: Sequence[Skipped]) -> Json:
    return {
        "files": [_run(*run) for run in runs],
        "total": _figures(total_of(runs)),
        "errors": [each._asdict() for each in skipped],
    }


def _run(file: str, kind: str, score: Score) -> Json:
    context = {
        "without": [each.plain.prompt for each in score.outcomes],
        "with": [each.sent for each in score.outcomes],
    }
    about = {"file": file, "kind": kind, "window": score.window}
    return about | _figures(score) | {"context": context}


def _figures(score: Score) -> Json:
    return {
        "turns": len(score.outcomes),
        "failed": score.failed,
        "passed_through": score.passed.total(),
        "extra_calls": score.extra_calls,
        "checkpoints": score.checkpoints.total(),
        "checkpoint_causes": dict(score.checkpoints),
        "overflows_avoided": score.overflows_avoided,
        "peak": _pair(score.peak),
        "tokens": _pair(score.tokens),
        "bill": _pair(score.bill),
        "dollars": _pair(score.dollars, 4) if score.dollars else None,
    }


def _pair(pair: Pair, digits: int | None = None) -> Json:
    without, folded = (round(figure, digits) for figure in pair)
    return {"without": without, "with": folded, "ratio": pair.ratio and round(pair.ratio, 4)}
