"""The lines by which references are paged, pointed into and searched."""

import re

# Short enough that four lines fit any window, however long the text's own lines are.
LINE_CHARS = 512

_LINE = re.compile(rf"[^\n]{{0,{LINE_CHARS - 1}}}+\n|[^\n]{{1,{LINE_CHARS}}}")


def split_lines(text: str) -> list[str]:
    """Cut text into lines that keep their endings, and so join back to exactly the text."""
    return _LINE.findall(text)


def line_at(text: str, start: int, offset: int) -> tuple[int, int, int]:
    """How many lines lie between `start` and the one that holds `offset`, and that line's span."""
    lines = _LINE.findall(text, start, offset + 1)
    begin = offset + 1 - len(lines[-1])
    return len(lines) - 1, begin, begin + len(split_lines(text[begin : begin + LINE_CHARS])[0])
