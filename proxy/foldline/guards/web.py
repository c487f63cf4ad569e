"""What a web search is, when two are the same, and whether one succeeded."""

import json
import re
from contextlib import suppress
from typing import NamedTuple

from foldline.guards.names import spelled, unprefixed
from foldline.history import Call, Item

QUERY_KEYS = ("q", "query", "queries", "search_query", "search_queries", "search_term", "keywords")
COUNT_KEY = re.compile(r"num|count|limit|(num|number_of|max|max_num|top_n)_results|top_?[kn]")
# A list of hits is longer than this, so only a shorter text is read for signs of failure.
NOTICE_CHARS = 600

_ENGINES = "google|bing|brave|tavily|exa|serper|serp_?api|duck_?duck_?go|ddgs?|searxng|kagi|baidu"
_WEB_SEARCH = re.compile(
    r"(^|_)((web|internet)_?search|search_(the_)?(web|internet))(_|$)"
    rf"|(^|_)({_ENGINES})(_news)?_search(_results(_json)?|_tool)?$|(^|_)search_({_ENGINES})$"
)
_OF_OWN_DATA = re.compile(
    r"(^|_)(files?|code|repo|db|database|sql|logs?|history|cache|status)(_|$)"
)
_SAYS_WEB = re.compile(
    r"\b(google|bing|web|internet) search|\bsearch(es)? (on )?the (public )?(web|internet)"
    r"(?=\s*$|,| (for|and|with|using|to|via)\b)",
    re.IGNORECASE,
)
_OPENS_AS_FAILURE = re.compile(
    r"\W*((an?|the|tool|search|call|request|execution|status) ?\W*){0,3}"
    r"(\w*(error|exception)\b(?!\W+(null|none|false))|fail(ed|ure)\b|traceback|success\W+false"
    r"|no (search )?results)",
    re.IGNORECASE,
)
_SIGN_OF_FAILURE = re.compile(
    r"error(?!\W+(null|none|false))|exception|fail|denied|reject|abort|cancel|interrupt|unable"
    r"|unavailable|invalid|timed? ?out|rate.?limit|too many|quota|try again|cleared|omitted"
    r"|\b(no|0|zero) (\w+ ){0,3}(results?|hits|matches)|nothing found|^\W*(results\W*)?$",
    re.IGNORECASE,
)


class Search(NamedTuple):
    """Equal for two calls that ask the same. A batch is one search, and its order counts."""

    tool: str
    queries: tuple[str, ...]
    options: str


def named_as_web_search(tool: str) -> bool:
    name = spelled(tool)
    return bool(_WEB_SEARCH.search(name)) and not _OF_OWN_DATA.search(spelled(unprefixed(tool)))


def named_as_any_search(tool: str) -> bool:
    """A bare `search` may as well be of files or of a database."""
    return spelled(unprefixed(tool)) == "search"


def speaks_of_the_web(text: str) -> bool:
    """Whether the first sentence of a tool's description, or of its result, says web search."""
    return bool(_SAYS_WEB.search(re.split(r"[.:'\"\n]", text[:NOTICE_CHARS].lstrip())[0]))


def search_of(call: Call) -> Search | None:
    """None without a usable query."""
    given = {key: value for key, value in (call.parsed or {}).items() if value is not None}
    asked = next((key for key in given if spelled(key) in QUERY_KEYS), "")
    queries = _queries(given.pop(asked, None))
    options = {key: value for key, value in given.items() if not COUNT_KEY.fullmatch(spelled(key))}
    return Search(call.name, queries, json.dumps(options, sort_keys=True)) if queries else None


def succeeded(search: Search, result: Item) -> bool:
    """In doubt it did not: a search that runs twice costs less than one that cannot be retried."""
    text = result.text
    if result.failed or _OPENS_AS_FAILURE.match(text[:NOTICE_CHARS]):
        return False
    if len(text) > NOTICE_CHARS:
        return True
    for query in search.queries:
        text = text.replace(query, "query") if _SIGN_OF_FAILURE.search(query) else text
    return not _SIGN_OF_FAILURE.search(text)


def _queries(asked: object) -> tuple[str, ...]:
    if isinstance(asked, str) and asked.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            asked = json.loads(asked)
    batch = asked if isinstance(asked, list) else [asked]
    return tuple(query.strip() for query in batch if isinstance(query, str) and query.strip())
