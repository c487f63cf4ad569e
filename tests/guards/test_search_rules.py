"""The rules for repeated searches, without a socket."""

import json

import pytest

from foldline.guards import Repeats, SearchGuard
from foldline.history import Call, Item, Role

HITS = "1. Tides are caused by the moon. https://example.org/tides"


def calling(name="web_search", **arguments):
    return Call("c", name, json.dumps(arguments))


def step(call, text=HITS, failed=False):
    result = Item(Role.RESULT, text, call_id=call.id, failed=failed)
    return [Item(Role.ASSISTANT, calls=(call,)), result]


def held(earlier, again, *, text=HITS, after=(), tools=(), failed=False, **settings):
    history = [Item(Role.USER, "Go."), *step(earlier, text, failed), *after]
    return bool(SearchGuard(**settings).rule([again], history, tools, 0).held)


TIDES = calling(q="tides")


@pytest.mark.parametrize("count", ["num", "num_results", "numResults", "max_results", "count"])
def test_count_parameters_are_ignored(count):
    assert held(calling(q="tides", **{count: 5}), calling(q="tides", **{count: 20}))


@pytest.mark.parametrize("option", ["page", "tbs", "gl", "hl", "location", "offset", "site"])
def test_paging_and_filters_are_part_of_the_key(option):
    assert not held(TIDES, calling(q="tides", **{option: "2"}))
    assert held(calling(q="tides", **{option: "2"}), calling(**{option: "2"}, q="tides"))


def test_a_null_argument_is_no_part_of_the_key():
    assert held(TIDES, calling(q="tides", page=None))


def test_the_tool_is_part_of_the_key():
    assert not held(TIDES, calling("google_search", q="tides"))


@pytest.mark.parametrize("same", ['["a", "b"]', [" a ", "", "b"], ["a", 7, None, "b"]])
def test_a_batch_is_normalised(same):
    assert held(calling(q=["a", "b"]), calling(q=same))


@pytest.mark.parametrize("other", [["a", "c"], ["a"], ["b", "a"], ["A", "b"], "a|b"])
def test_only_a_whole_batch_in_its_own_order_and_case_is_a_repeat(other):
    assert not held(calling(q=["a", "b"]), calling(q=other))


@pytest.mark.parametrize("arguments", ["{}", '{"q": " "}', '{"q": []}', '{"q": 3}', '{"q": "cut'])
def test_a_search_without_a_usable_query_is_not_tracked(arguments):
    call = Call("c", "web_search", arguments)
    assert not held(call, call)


@pytest.mark.parametrize(
    "text",
    [
        "",
        " \n",
        "No search results found.",
        "[ERROR]: " + "the upstream is away. " * 100,
        "No results found for: tides",
        "Error: search query cannot be empty.",
        '{"error": "429"}',
        '{"results": []}',
        "Your search for 'tides' found 0 results.",
        "The request timed out.",
        "The user doesn't want to proceed with this tool use. The tool use was rejected.",
        "[Old tool result content cleared]",
    ],
)
def test_only_successes_are_recorded(text):
    assert not held(TIDES, TIDES, text=text)


@pytest.mark.parametrize(
    "opening",
    [
        "An error occurred while running the tool.",
        "Tool call failed:",
        '{"status": "error", "detail": "',
        '{"success": false, "detail": "',
        "No results found for 'tides'. Try a broader query.",
    ],
)
def test_a_long_failure_is_known_by_its_opening(opening):
    assert not held(TIDES, TIDES, text=opening + " The service said more." * 50)


def test_hits_behind_an_empty_error_field_are_a_success():
    assert held(TIDES, TIDES, text=json.dumps({"error": None, "results": [HITS] * 20}))


def test_a_result_that_the_agent_flags_is_no_success():
    assert not held(TIDES, TIDES, failed=True)


def test_hits_that_are_about_errors_are_a_success():
    about = calling(q="error 502")
    assert held(about, about, text="Results for error 502: see https://example.org/502")
    assert held(TIDES, TIDES, text="1. Why tide tables fail, and other errors.\n" * 20)


def test_a_later_failure_does_not_undo_a_success():
    assert held(TIDES, TIDES, after=step(TIDES, "Error: quota"))


@pytest.mark.parametrize(
    "name",
    [
        *("web_search", "WebSearch", "websearch", "search_web", "google_search"),
        *("web_search_exa", "tavily-search", "internet_search", "mcp__brave__brave_web_search"),
        *("mcp__tavily__search", "mcp__ddg__web_search", "duckduckgo_search"),
        "functions.web_search",
    ],
)
def test_web_searches_are_known_by_their_usual_names(name):
    assert held(calling(name, query="tides"), calling(name, query="tides"))


@pytest.mark.parametrize(
    "name",
    [
        *("search", "grep", "search_files", "file_search", "codebase_search"),
        *("search_direct_flight", "sql_search", "mcp__github__search_code"),
        *("mcp__google_drive__search", "mcp__memory__search", "ToolSearch"),
        *("mcp__exa__search_files", "web_search_history"),
    ],
)
def test_a_search_of_files_or_of_a_database_is_never_held(name):
    assert not held(calling(name, query="tides"), calling(name, query="tides"))


@pytest.mark.parametrize(
    ("description", "text", "expected"),
    [
        ("Searches the web for a query.", HITS, True),
        ("Performs batched web searches: give an array.", HITS, True),
        ("Search the notes. Prefer it to a web search.", HITS, False),
        ("Search the web app's source.", "Web search results", False),
        ("", "Web search results for tides:\n" + HITS, True),
        ("", "notes.md:3: try a web search", False),
    ],
)
def test_a_bare_search_is_held_only_if_it_says_that_it_is_of_the_web(description, text, expected):
    tool = Item(Role.SYSTEM, json.dumps({"description": description}), call_id="search")
    call = calling("search", query="tides")
    assert held(call, call, text=text, tools=[tool]) is expected


def test_a_setting_names_further_search_tools():
    call = calling("ask_oracle", query="tides")
    assert held(call, call, search_tools=("ask_*",))


def test_the_guard_can_be_switched_off():
    assert not held(TIDES, TIDES, mode=Repeats.OFF)


@pytest.mark.parametrize("name", ["submit_report", "finalize_answer", "finish_planning", "hand_in"])
def test_a_reply_with_a_terminal_tool_is_never_held(name):
    guard = SearchGuard(terminal_tools=("hand_in",))
    assert guard.rule([TIDES, calling(name)], step(TIDES), (), 1) == (1, {}, 1)


def test_a_user_message_after_a_reply_without_calls_starts_afresh():
    assert not held(TIDES, TIDES, after=[Item(Role.ASSISTANT, "Done."), Item(Role.USER, "Now?")])


def test_a_reminder_from_the_harness_does_not_start_afresh():
    tagged = Item(Role.USER, "<system-reminder>\nGo on.\n</system-reminder>\n")
    assert held(TIDES, TIDES, after=[Item(Role.USER, "You have 9 turns left.")])
    assert held(TIDES, TIDES, after=[Item(Role.ASSISTANT, "Hm."), tagged])


@pytest.mark.parametrize(
    ("before", "calls", "after", "is_held"),
    [
        (0, [TIDES], 1, True),
        (3, [TIDES], 4, True),
        (3, [calling(q="new"), TIDES], 4, True),
        (4, [TIDES], 4, False),
        (4, [calling(q="new")], 0, False),
        (4, [], 0, False),
        (4, [calling("visit")], 4, False),
        (2, [calling("visit")], 2, False),
    ],
)
def test_the_latch_opens_on_a_new_search_or_a_reply_without_calls(before, calls, after, is_held):
    ruling = SearchGuard().rule(calls, step(TIDES), (), before)
    assert (ruling.in_a_row, bool(ruling.held)) == (after, is_held)


def test_a_reply_without_a_search_is_judged_without_the_history():
    assert SearchGuard().rule([calling("visit")], None, None, 2).in_a_row == 2
