"""From a file to the JSON objects in it, each with its place."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from foldline.dialects.reply import MISSHAPEN
from foldline.dialects.wire import Json
from foldline.engine.limits import read_past
from foldline.history.nesting import DEEPEST_NESTING, is_too_deep

# As much as the server takes in one body. Decoded, it needs a few times that in memory.
LARGEST_FILE = 256 << 20
GZIP_MAGIC = b"\x1f\x8b"

_TOO_DEEP = f"JSON is nested more than {DEEPEST_NESTING} levels deep"
_VALUE_START = re.compile(r"[^ \t\r\n]")


class BadFile(Exception):
    """Its message gives the place, if there is one, and the cause."""


class Record(NamedTuple):
    place: str
    value: Json


@contextmanager
def reading(place: str, expected: str) -> Iterator[None]:
    """Turn whatever JSON of the wrong shape raises into a refusal that names its place."""
    try:
        yield
    except KeyError as error:
        raise BadFile(f"{place}: not {expected}: {error!s:.60} is missing or unknown") from error
    except MISSHAPEN as error:
        raise BadFile(f"{place}: not {expected}: a field has the wrong type") from error


def records_in(path: Path) -> list[Record]:
    """One value or many, on a line each or not. A list stands for its members."""
    records = []
    for line, value in _values(_text_of(path)):
        listed = isinstance(value, list)
        for number, member in enumerate(value if listed else [value], 1):
            place = f"line {line}, entry {number}" if listed else f"line {line}"
            if not isinstance(member, dict):
                raise BadFile(f"{place}: expected a JSON object, found {json.dumps(member):.40}")
            records.append(Record(place, member))
    return records


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            plain = gzip.GzipFile(fileobj=file) if file.peek().startswith(GZIP_MAGIC) else file
            data = read_past(LARGEST_FILE, plain)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise BadFile(f"damaged gzip data: {error}") from None
    except OSError as error:
        raise BadFile(error.strerror) from None
    if len(data) > LARGEST_FILE:
        raise BadFile(f"larger than the limit of {LARGEST_FILE >> 20} MB, uncompressed")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadFile(f"line {line}: not UTF-8: save the file in that encoding") from None


def _values(text: str) -> Iterator[tuple[int, Any]]:
    decode = json.JSONDecoder().raw_decode
    line, start, end = 1, 0, 0
    while found := _VALUE_START.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decode(text, start)
        except json.JSONDecodeError as error:
            raise BadFile(_syntax_fault(error, line)) from None
        except ValueError:
            raise BadFile(f"line {line}: a number has too many digits") from None
        except RecursionError:
            raise BadFile(f"line {line}: {_TOO_DEEP}") from None
        if is_too_deep(value):
            raise BadFile(f"line {line}: {_TOO_DEEP}")
        yield line, value


def _syntax_fault(error: json.JSONDecodeError, first_line: int) -> str:
    rest = error.doc[error.pos : error.pos + 20].partition("\n")[0].strip()
    cause = re.sub(r"( starting)? at$", "", error.msg).lower()
    cause += f" at {rest!r}" if rest else " where the text breaks off"
    if error.lineno > first_line:
        cause += f", in the value that starts on line {first_line}"
    return f"line {error.lineno}, column {error.colno}: not JSON: {cause}"
