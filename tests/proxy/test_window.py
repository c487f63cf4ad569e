import pytest

from tests.agent import Agent, Refused, events_of, every_dialect, every_wire
from tests.endpoint import Raw, refuse, say
from tests.runs import TASK, page, survey, surveyor

UNKNOWN = {"model": "a-model-in-no-table"}


def too_long(message, status=400):
    return refuse(status, {"error": {"message": message}})


@every_wire
def test_an_unknown_window_is_learned_from_refusals_that_the_agent_never_sees(
    start, endpoint, dialect, stream
):
    endpoint.window = 6000
    proxy = start()
    survey(surveyor(proxy, dialect, stream=stream, **UNKNOWN), endpoint, range(40))
    assert len(endpoint.overflows) == 1 and endpoint.invalid == []
    assert proxy.report(39).window_source in ("overflow", "guess")


def test_a_setting_above_the_true_window_costs_one_refusal(start, endpoint):
    endpoint.window = 6000
    proxy = start(window=100_000)
    survey(surveyor(proxy), endpoint, range(40))
    survey(surveyor(proxy), endpoint, range(40, 60))
    assert len(endpoint.overflows) == 1


def test_what_one_key_was_refused_does_not_shrink_anothers_window(start, endpoint):
    proxy = start(window=100_000)
    endpoint.script(too_long("This model's maximum context length is 2000 tokens."))
    surveyor(proxy, key="sk-a").post()
    surveyor(proxy, key="sk-b").post()
    assert proxy.report(1).window == 100_000


def test_an_overflow_inside_a_stream_is_retried_too(start, endpoint):
    agent = survey(surveyor(start(), stream=True, **UNKNOWN), endpoint, range(20))
    event = 'data: {"error": {"message": "the request exceeds the available context size"}}\n\n'
    endpoint.script(Raw(200, event, {"content-type": "text/event-stream"}), say("Fits now."))
    assert agent.ask().text == "Fits now."
    assert endpoint.requests[-1].tokens < endpoint.requests[-2].tokens


@pytest.mark.parametrize("asks_for_usage", [True, False])
def test_a_foreign_tokenizer_is_calibrated_for_from_a_stream(start, endpoint, asks_for_usage):
    endpoint.chars_per_token = 2.5
    proxy = start(window=12_000)
    options = {} if asks_for_usage else {"stream_options": None}
    agent = survey(surveyor(proxy, stream=True, **options), endpoint, range(40))
    events = events_of(agent.post().content)
    assert endpoint.overflows == []
    assert proxy.report(39).ratio > 1.5
    assert any(event.get("usage") for event in events) is asks_for_usage
    assert asks_for_usage or all(event["choices"] for event in events)


def test_an_endpoint_that_refuses_stream_options_is_asked_without_them(start, endpoint):
    endpoint.otherwise = lambda request: (
        too_long("Unrecognized request argument: stream_options")
        if request.json["stream_options"]
        else say("Fine.")
    )
    agent = surveyor(start(), stream=True, stream_options=None)
    for _ in range(3):
        assert agent.ask().text == "Fine."
        agent.user("Again.")
    assert len(endpoint.requests) == 4


@every_wire
def test_a_result_larger_than_the_window_is_bounded(start, endpoint, dialect, stream):
    agent = surveyor(start(window=3000), dialect, stream=stream)
    assert survey(agent, endpoint, [0], lines=2000).ask().text == "ok"


@every_wire
def test_when_folding_is_not_enough_the_budget_error_names_what_fills_the_window(
    start, endpoint, dialect, stream
):
    agent = survey(surveyor(start(window=6000), dialect, stream=stream), endpoint, range(10))
    agent.user(page(99, 600))
    with pytest.raises(Refused, match="What is left, in tokens: user messages") as refused:
        agent.ask()
    native = "prompt is too long" if dialect == "messages" else "context_length_exceeded"
    assert native in str(refused.value)
    assert 1 <= len(endpoint.overflows) <= 6
    assert all(TASK in request.orders[0] for request in endpoint.overflows)


@every_dialect
def test_with_nothing_to_fold_the_endpoints_overflow_arrives_unchanged(start, endpoint, dialect):
    agent = Agent(start(window=3000).url, dialect)
    agent.user(page(0, 600))
    through = agent.post()
    agent.url = endpoint.url
    direct = agent.post()
    assert (through.status_code, through.content) == (400, direct.content)


def test_an_output_allowance_that_fills_the_window_is_lowered(start, endpoint):
    def needs_room_for_both(request):
        wanted = request.json["max_tokens"]
        if request.tokens + wanted <= 8000:
            return say("Fits.")
        return too_long(
            f"This model's maximum context length is 8000 tokens. However, you requested "
            f"{request.tokens + wanted} tokens ({request.tokens} in the messages, {wanted} in the "
            "completion)."
        )

    endpoint.otherwise = needs_room_for_both
    agent = surveyor(start(), max_tokens=8000, **UNKNOWN)
    assert agent.ask().text == "Fits."
    assert endpoint.requests[-1].json["max_tokens"] > 7000


def test_a_rate_limit_that_speaks_of_tokens_is_passed_on_untouched(start, endpoint):
    agent = survey(surveyor(start()), endpoint, range(10))
    limit = too_long("Request too large on tokens per min (TPM): Limit 3000, Requested 9000.", 413)
    endpoint.script(limit)
    response = agent.post()
    assert (response.status_code, response.json()) == (413, limit.body)
    assert len(endpoint.requests) == 11


def test_windows_are_set_by_model(start, endpoint):
    proxy = start(window=9000, windows={"small-*": 2000, "small-but-not": 5000})
    for number, (model, size) in enumerate(
        {"small-1": 2000, "small-but-not": 5000, "x": 9000}.items()
    ):
        surveyor(proxy, model=model).ask()
        assert proxy.report(number).window == size


def test_the_endpoint_is_asked_for_the_window_once_and_the_log_line_says_so(start, endpoint):
    endpoint.route("/v1/models", {"data": [{"id": "mine", "max_model_len": 7000}]})
    proxy = start()
    survey(surveyor(proxy, model="mine"), endpoint, range(3))
    assert "of 7,000 (/models max_model_len)" in str(proxy.report(2))
    assert [request.path for request in endpoint.others].count("/v1/models") == 1


def test_a_well_known_model_gets_its_window_from_the_table(start):
    proxy = start()
    surveyor(proxy, model="gpt-4o").ask()
    assert (proxy.report(0).window, proxy.report(0).window_source) == (128_000, "table")


@pytest.mark.parametrize("tells_its_size", [True, False])
@pytest.mark.parametrize("stream", [True, False])
def test_an_endpoint_that_truncates_in_silence_is_noticed(start, endpoint, stream, tells_its_size):
    endpoint.window, endpoint.truncates, endpoint.chars_per_token = 4000, True, 5.5
    loaded = {"models": [{"name": "local:latest", "context_length": 4000}]}
    if tells_its_size:
        endpoint.route("/api/ps", lambda _: loaded if endpoint.requests else {"models": []})
    survey(surveyor(start(), stream=stream, model="local"), endpoint, range(40))
    cut = [request for request in endpoint.requests if request.tokens > 4000]
    assert len(cut) <= (0 if tells_its_size else 2)


def test_an_endpoint_that_truncates_is_not_sent_what_cannot_fit(start, endpoint):
    endpoint.route("/api/ps", {"models": [{"name": "local", "context_length": 2000}]})
    agent = surveyor(start(), model="local")
    agent.user(page(0, 600))
    with pytest.raises(Refused, match="context_length_exceeded"):
        agent.ask()
    assert endpoint.requests == []
