"""The results, for people. Whatever came from a file is shown as plain text."""

from collections.abc import Iterator, Sequence
from os.path import basename

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from foldline.legible import legible, short
from foldline.replay.chart import ASCII, BLOCKS, chart
from foldline.replay.results import Replayed, total_of
from foldline.replay.score import Pair, Score

HEADINGS = ("turns", "window", "tokens", "bill", "check-\npoints", "overflows\navoided")


def inert(text: str, console: Console) -> Text:
    """One line that can neither steer the terminal nor fail to encode for it."""
    shown = legible(text).replace("\r\n", "\\r\n").replace("\n", "\\n")
    return Text(shown.encode(console.encoding, "backslashreplace").decode(console.encoding))


def show(runs: Sequence[Replayed], console: Console) -> None:
    names = [basename(run.file) for run in runs]
    if len(set(names)) == len(names):  # the folders of session logs are longer than a line
        runs = [run._replace(file=name) for run, name in zip(runs, names, strict=True)]
    total = total_of(runs)
    largest = max(runs, key=lambda run: run.score.tokens.without)
    console.print(_table(runs, total, console))
    console.print("\nContext size in tokens:", inert(largest.file, console))
    pens = ASCII if console.options.ascii_only else BLOCKS
    for line in chart(largest.score, console.width, pens):
        line.rstrip()
        console.print(line)
    console.print()
    console.print(_sums(total))
    for note in _notes(runs, total):
        console.print(note)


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
