"""Templates. Whatever goes into one stays text."""

import asyncio
import re
from collections.abc import Container
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from starlette.responses import HTMLResponse

from foldline.history.item import REFERENCE_DIGITS
from foldline.legible import legible, moment

HOME = "/foldline/"
_REFERENCE = re.compile(rf"(fold:[0-9a-f]{{{REFERENCE_DIGITS}}})")


def short(number: float) -> str:
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= size * 0.9995:
            return f"{number / size:.3g}{letter}"
    return f"{number:.0f}"


def linked(text: str, session: str, archived: Container[str]) -> Markup:
    """The text, in which each reference that the archive holds leads to its original."""
    link = Markup('<a href="{0}sessions/{1}/{2}">{2}</a>')
    parts = _REFERENCE.split(text)
    return Markup().join(
        link.format(HOME, session, p) if p in archived else escape(p) for p in parts
    )


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals["home"] = HOME
_TEMPLATES.filters.update(
    short=short, linked=linked, moment=moment, figure="{:,}".format, percent="{:.0%}".format
)


async def page(name: str, status: int = 200, **values: Any) -> HTMLResponse:
    def render() -> str:
        return legible(_TEMPLATES.get_template(f"{name}.html").render(values))

    return HTMLResponse(await asyncio.to_thread(render), status)
