"""Telling "too long for the window" from every other refusal, and reading its numbers.

Endpoints agree on neither status, shape nor wording, so the body is read as plain text: that also
finds a cause that a gateway has wrapped in a string. Every gap in a pattern has a bound, which
keeps the time linear.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Overflow:
    """What a refusal states exactly. An estimate, a lower bound or a sum is left out."""

    window: int | None = None
    prompt_tokens: int | None = None
    reply_tokens: int | None = None  # the output allowance, where it counted against the window


MAX_CHARACTERS = 8192  # real messages run to about 600; what follows is a trace or an echo

# Refused for who asked or how often, whatever the words say.
_OTHER_STATUSES = {401, 402, 404, 407, 408, 429}

# The only fields that are read. The others may echo the request, which can say anything.
_TEXTS = re.compile(r"error|(?:message|msg|code|type|title|description|reason|details?|raw)$")
_WRAPPERS = ("response", "metadata", "base_resp", "body", "data")
_NUMBERS = ("n_ctx", "n_prompt_tokens")

# The words that the tables below are written in.
_WORDS = {
    "<n>": r"(?<![\w.,-])(\d{1,3}(?:,\d{3}){1,2}|\d{1,9})(?!\w|[.,]\d| char| image)",
    "<is>": r"(?: (?:is|of|only|tokens?|allowed|size|length|limit)\b){0,4} ?[:=(]? ?",
    "<..>": r"[^.]{0,60}?",
    "<exceeds>": r"(?:exceed(?:s|ed|ing)?|(?:longer|larger|greater|more) than|too (?:long|large))",
    "<window>": r"(?:context (?:length|window|size|limit)|max(?:imum)? (?:context|model len(?:gth)?"
    r"|seq(?:uence)? len(?:gth)?|(?:allowed )?(?:prompt|input) (?:length|tokens?)"
    r"|number of (?:input )?tokens)|(?:model|input|prompt) token limit)",
    "<reply>": r"max (?:new |output |completion )?tokens",
}


def _table(*rows: str) -> list[re.Pattern[str]]:
    return [re.compile(re.sub(r"<[a-z.]+>", lambda word: _WORDS[word[0]], row)) for row in rows]


_SAYS_OVERFLOW = _table(
    r"<exceeds><..><window>",
    r"<window><..>\b(?:exceed|overflow|too (?:long|small)|is full|reached)",
    r"<window><is><n>",
    r"context(?:window|length)exceeded|token limit exceeded",
    r"(?:not fit|overflows?)<..><window>|context (?:the )?overflow",
    r"tokens > <n> max|> <n> <window>",
    r"too (?:long|large).{0,60}?<n> tokens",
    r"\b(?:prompt|input|conversation|context)(?: length| tokens?)?(?: is| was| are)? too long",
    r"\b(?:prompt|input)(?: length| tokens?)<..><exceeds><..>\b(?:limit|max)",
    r"\bprompt exceeds<..>\b(?:limit|max)",
    r"\btokens\b<..><exceeds> (?:the )?(?:model's )?(?:token limit|limit|max)",
    r"token count is <n> but",
    r"too many (?:total text |input |prompt )?tokens",
    r"reduce the length of the (?:messages|prompt|input)",
    r"range of (?:input|prompt) length",
    r"inputs(?: tokens \+ <reply>)? must (?:be <=|have less than) <n>(?:\. given| tokens)",
    r"current length is <n> while limit",
    r"<reply> must be at least 1, got -(?!1\b)\d",  # window - prompt; -1 is a client's "no limit"
)

# Limits that are not the window, in words that come close to it.
_SAYS_OTHERWISE = _table(
    r"rate ?limit|\bper (?:min|sec|hour|day)|\b[tr]p[md]\b|throttl|please wait",
    r"quota|credits|\b(?:daily|weekly|monthly)\b",
    r"(?:string|array) (?:too long|above max)|\b(?:bytes|[km]i?b)\b",
    # The allowance alone is at fault: the message says nothing of the input.
    r"\A(?!.*\b(?:inputs?|prompt|messages|got -\d+)\b).*(?:<reply>|(?:output|completion) tokens)",
)

# In each table the first row that matches gives the number.
_WINDOW = _table(
    r"\bn ctx<is><n>",
    r"\d \+ <n> > <n>",
    r"<window><is><n>(?! \+)",
    r"> <n> (?:tokens )?max",
    r"<n>[ -](?:tokens? )?<window>",
    # A bare number in brackets may be an error's code.
    r"(?:\blimit|max(?:imum)?)(?! \(\d+\))<is><n>",
    r"must (?:be <=|have less than) <n>",
    r"(?:supports up to|cannot exceed) <n>",
    r"length should be \[\d, ?<n>",
)
_PROMPT = _table(
    r"\bn prompt tokens<is><n>",
    r"<n> (?:tokens )?(?:in|from) (?:the|your) (?:input|prompt|messages)\b(?!, \d+ in the func)",
    r"(?<!at least )(?<!about )(?<!bound for )<n> (?:inputs?|prompt) tokens",
    r"(?:resulted in|contains|messages have|too long:|current length is|given:) <n>",
    r"(?<!max )(?<!maximum )\b(?:prompt|input|request)(?: \(?length| token count| tokens?)?:? "
    r"(?:is |of |\()?<n>",
    r"context limit: <n> \+",
)
_REPLY = _table(
    r"<n> (?:tokens )?(?:in|for) the (?:completion|output)",
    r"<n> (?:output tokens|<reply>)",
    r"\d \+ <n> >",
    r"(?:<reply> is too large: |output count \()<n>",
)


def read_overflow(status: int, body: bytes) -> Overflow | None:
    """Read an error's body, or with status 200 the data of an error event in a stream."""
    if status in _OTHER_STATUSES:
        return None
    if status == 413 and not body.strip():  # Cerebras; an empty 400 could mean anything
        return Overflow()
    text = _plain_text(body)
    if not _says(_SAYS_OVERFLOW, text) or _says(_SAYS_OTHERWISE, text):
        return None
    return Overflow(_number(_WINDOW, text), _number(_PROMPT, text), _number(_REPLY, text))


def _plain_text(body: bytes) -> str:
    """Lower case and unquoted, with `max_tokens` and "max tokens" made the same."""
    text = body.decode(errors="replace")
    with suppress(ValueError, RecursionError):
        text = _error_text(json.loads(text))
    # JSON inside a string keeps its escapes, and Go writes < and > as such.
    text = text[:MAX_CHARACTERS].lower().replace("u003c", "<").replace("u003e", ">")
    return " ".join(re.sub(r"""\\n|[_`"\\]|(?<!\w)'|'(?!\w)""", " ", text).split())


def _error_text(value: object) -> str:
    if isinstance(value, list):
        return ". ".join(map(_error_text, value))
    if isinstance(value, dict):
        parts = [f"{name}: {value[name]}" for name in _NUMBERS if name in value]
        for name, field in value.items():
            if _TEXTS.search(name.lower()) or (name in _WRAPPERS and isinstance(field, dict)):
                parts.append(_error_text(field))
        return ". ".join(parts)
    return value if isinstance(value, str) else ""


def _says(table: list[re.Pattern[str]], text: str) -> bool:
    return any(row.search(text) for row in table)


def _number(table: list[re.Pattern[str]], text: str) -> int | None:
    for row in table:
        if found := row.search(text):
            return int(found[row.groups].replace(",", "")) or None
    return None
