"""`foldline demo`."""

import typer
lazy from rich.console import Console

lazy from foldline.demo.show import show


def demo() -> None:
    """See a long run die without foldline and finish with it. Needs no key and no network."""
    if not show(Console(highlight=False, markup=False, emoji=False, soft_wrap=True)):
        raise typer.Exit(1)
