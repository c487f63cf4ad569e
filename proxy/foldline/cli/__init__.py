"""The `foldline` command. Each subcommand imports its heavy parts only when it runs."""

import sys

import typer

from foldline.cli.demo import demo
from foldline.cli.replay import replay
from foldline.cli.run import CONTEXT, run
from foldline.cli.serve import serve
from foldline.cli.stored import forget, recall, sessions
from foldline.settings import BadSetting

app = typer.Typer(
    help="Keeps an LLM agent inside its context window, and loses nothing.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they print local variables, which hold keys
    rich_markup_mode=None,
)
app.command()(serve)
app.command(context_settings=CONTEXT)(run)
app.command()(demo)
app.command()(replay)
app.command()(sessions)
app.command()(recall)
app.command()(forget)


@app.callback()
def _commands() -> None:
    pass


def main() -> None:
    try:
        app()
    except BadSetting as error:
        print(f"foldline: {error}", file=sys.stderr)
        sys.exit(2)
