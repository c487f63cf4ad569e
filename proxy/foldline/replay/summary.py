"""The results, for people and as JSON. Whatever came from a file is shown as plain text."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from foldline.dialects.wire import Json
from foldline.legible import legible
from foldline.replay.chart import ASCII, BLOCKS, chart, short
from foldline.replay.score import Pair, Score

HEADINGS = ("turns", "window", "tokens", "bill", "check-\npoints", "overflows\navoided")


class Replayed(NamedTuple):
    file: str
    kind: str
    score: Score


class Skipped(NamedTuple):
    file: str
    error: str


def inert(text: str, console: Console) -> Text:
    """One line that can neither steer the terminal nor fail to encode for it."""
    shown = legible(text).replace("\r\n", "\\r\n").replace("\n", "\\n")
    return Text(shown.encode(console.encoding, "backslashreplace").decode(console.encoding))


def show(runs: Sequence[Replayed], console: Console) -> None:
    total = _total(runs)
    largest = max(runs, key=lambda run: run.score.tokens.without)
    console.print(_table(runs, total, console))
    console.print("\nContext size in tokens:", inert(largest.file, console))
    for line in chart(
        largest.score, console.width, ASCII if console.options.ascii_only else BLOCKS
    ):
        line.rstrip()
        console.print(line)
    console.print()
    console.print(_sums(total))
    for note in _notes(runs, total):
        console.print(note)


def as_json(runs: Sequence[Replayed], skipped: Sequence[Skipped]) -> Json:
    files = [
        {"file": file, "kind": kind, "window": score.window}
        | _figures(score)
        | {
            "context": {
                "without": [each.plain.prompt for each in score.outcomes],
                "with": [each.sent for each in score.outcomes],
            }
        }
        for file, kind, score in runs
    ]
    errors = [each._asdict() for each in skipped]
    return {"files": files, "total": _figures(_total(runs)), "errors": errors}


def _total(runs: Sequence[Replayed]) -> Score:
    return Score(outcome for run in runs for outcome in run.score.outcomes)


def _table(runs: Sequence[Replayed], total: Score, console: Console) -> Table:
    figures = (Column(heading, justify="right", no_wrap=True) for heading in HEADINGS)
    table = Table(
        Column("file", overflow="fold"),
        *figures,
        box=box.HORIZONTALS,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    for file, _, score in runs:
        table.add_row(
            inert(file, console), *_row(score, short(score.window) if score.window else "?")
        )
    if len(runs) > 1:
        table.add_section()
        table.add_row("all", *_row(total, ""), style="bold")
    return table


def _row(score: Score, window: str) -> list[str]:
    return [
        f"{len(score.outcomes):,}",
        window,
        _change(score.tokens),
        _change(score.bill),
        f"{score.checkpoints.total():,}",
        f"{score.overflows_avoided:,}",
    ]


def _sums(total: Score) -> Table:
    figures = (Column(heading, justify="right") for heading in ("without", "with foldline", ""))
    table = Table("", *figures, box=None, pad_edge=False)
    for name, pair, form in (
        ("largest prompt", total.peak, "{:,.0f}"),
        ("prompt tokens", total.tokens, "{:,.0f}"),
        ("bill, a cached token at a tenth", total.bill, "{:,.0f}"),
        ("prompts at list prices", total.dollars, "${:,.2f}"),
    ):
        if pair:
            table.add_row(name, *map(form.format, pair), _change(pair))
    return table


def _change(pair: Pair) -> str:
    return "" if pair.ratio is None else f"{round(100 * (pair.ratio - 1)):+}%"


def _notes(runs: Sequence[Replayed], total: Score) -> Iterator[str]:
    if total.failed:
        yield f"Turns that did not fit even when folded, left out of both sums: {total.failed:,}."
    for reason, turns in total.passed.items():
        yield f"Turns that went through unchanged ({reason}): {turns:,}."
    if any(run.score.window is None for run in runs):
        yield "Where the window is '?', the model's is unknown and none was applied: give --window."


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
