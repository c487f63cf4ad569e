"""Sessions and their turns, as a terminal or a script gets them."""

from collections.abc import Sequence

from msgspec.structs import asdict

from foldline.legible import legible, moment
from foldline.session.library import Account


def as_plain(account: Account, *, with_turns: bool) -> dict[str, object]:
    figures = ("model", "last_active", "tokens_in", "tokens_sent", "checkpoints", "recalls")
    turns = [_but_plans(asdict(turn)) for turn in account.turns]
    return {
        **_but_plans(asdict(account.session)),
        **{name: getattr(account, name) for name in figures},
        "turns": turns if with_turns else len(turns),
    }


def _but_plans(fields: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if name != "plans"}


def print_sessions(accounts: Sequence[Account]) -> None:
    rows = [
        (
            *(each.session.id, moment(each.last_active), each.model, len(each.turns)),
            *(each.tokens_in, each.tokens_sent, f"{each.saved:.0%}"),
            "(shadow) " * each.session.shadow + (each.session.label or each.session.opening[:60]),
        )
        for each in accounts
    ]
    _table(("session", "last active", "model", "turns", "in", "sent", "saved", "name"), rows)


def print_turns(account: Account) -> None:
    print(legible(f"{account.session.id}: {account.session.name}"))
    rows = [
        (
            *(turn.number, moment(turn.time), turn.tokens_in, turn.tokens_sent),
            ", ".join([*(f"checkpoint ({cause})" for cause in turn.checkpoints), *turn.happenings]),
        )
        for turn in account.turns
    ]
    _table(("turn", "time", "in", "sent", "what happened"), rows)


def _table(headings: Sequence[str], rows: Sequence[Sequence[str | int]]) -> None:
    """A line a row, never wrapped or cut, so that it can be piped."""
    columns = []
    for heading, *cells in zip(headings, *rows, strict=True):
        texts = [heading, *(f"{c:,}" if isinstance(c, int) else legible(c) for c in cells)]
        align = str.rjust if cells and isinstance(cells[0], int) else str.ljust
        width = max(map(len, texts))
        columns.append([align(text, width) for text in texts])
    for row in zip(*columns, strict=True):
        print("  ".join(row).rstrip())
