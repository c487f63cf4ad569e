"""Templates. Whatever goes into one stays text."""

import asyncio
import re
from collections.abc import Container
from itertools import takewhile
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import HTMLResponse

from foldline.history.item import REFERENCE_DIGITS
from foldline.legible import legible, moment, short
from foldline.server.glossary import CAUSES, EVENTS

HOME = "/foldline/"
LEADING_LINES = 3
_NOTE = re.compile(r"(\[foldline: .{0,600}\])")
_REFERENCE = re.compile(rf"(fold:[0-9a-f]{{{REFERENCE_DIGITS}}})")


def annotated(text: str, session: str, archived: Container[str]) -> Markup:
    """A replacement, with foldline's own words marked and its references leading to originals."""
    link = Markup('<a href="{0}sessions/{1}/{2}">{2}</a>')

    def linked(part: str) -> Markup:
        pieces = _REFERENCE.split(part)
        return Markup().join(link.format(HOME, session, p) if p in archived else p for p in pieces)

    parts = map(linked, _NOTE.split(text))
    return Markup().join(
        Markup("<mark>{}</mark>").format(p) if n % 2 else p for n, p in enumerate(parts)
    )


def shared_opening(original: str, replacement: str) -> int:
    """The length of the lines that both begin with, less a few to lead up to the difference."""
    pairs = zip(original.split("\n")[:-1], replacement.split("\n")[:-1], strict=False)
    same = [line for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
    return sum(len(line) + 1 for line in same[:-LEADING_LINES])


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(home=HOME, causes=CAUSES, events=EVENTS, shared_opening=shared_opening)
_TEMPLATES.filters.update(
    short=short, annotated=annotated, moment=moment, figure="{:,}".format, percent="{:.0%}".format
)


async def page(name: str, status: int = 200, **values: Any) -> HTMLResponse:
    def render() -> str:
        return legible(_TEMPLATES.get_template(f"{name}.html").render(values))

    return HTMLResponse(await asyncio.to_thread(render), status)
