"""`foldline demo`."""

import typer


def demo() -> None:
    """See a long run die without foldline and finish with it. Needs no key and no network."""
    from rich.console import Console

    from foldline.demo.show import show

    if not show(Console(highlight=False, markup=False, emoji=False, soft_wrap=True)):
        raise typer.Exit(1)
