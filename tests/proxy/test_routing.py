"""The providers' own hosts are never called: where a default matters, only the router is asked."""

import pytest

from foldline.engine.ports import Declined
from foldline.server.routing import Router
from foldline.settings import Settings
from tests.agent import CLIENT
from tests.endpoint import Endpoint
from tests.runs import RECALL, surveyor

OPENAI_KEY = {"authorization": "Bearer sk-proj-1"}
ANTHROPIC_KEY = {"x-api-key": "sk-ant-1"}
ANTHROPIC_LOGIN = {"authorization": "Bearer sk-ant-oat-1"}


def url_for(path, headers, query="", **settings):
    return Router(Settings(**settings)).choose(path, headers).url_for(path, query)


@pytest.mark.parametrize(
    ("path", "headers", "host"),
    [
        ("/v1/chat/completions", OPENAI_KEY, "api.openai.com"),
        ("/v1/responses", OPENAI_KEY, "api.openai.com"),
        ("/v1/models", OPENAI_KEY, "api.openai.com"),
        ("/v1/models", ANTHROPIC_KEY, "api.anthropic.com"),
        ("/v1/models", ANTHROPIC_LOGIN, "api.anthropic.com"),
        ("/v1/messages", ANTHROPIC_LOGIN, "api.anthropic.com"),
        ("/v1/messages/count_tokens", ANTHROPIC_KEY, "api.anthropic.com"),
    ],
)
def test_by_default_each_providers_routes_go_to_that_provider(path, headers, host):
    assert url_for(path, headers) == f"https://{host}{path}"


@pytest.mark.parametrize(
    ("path", "headers"),
    [
        ("/v1/chat/completions", ANTHROPIC_LOGIN),
        ("/v1/responses", ANTHROPIC_KEY),
        ("/v1/messages", OPENAI_KEY),
        ("/v1/messages", ANTHROPIC_KEY | OPENAI_KEY),
        ("/v1/chat/completions", {"api-key": "azure"}),
        ("/v1/chat/completions", {"authorization": "Bearer sk-or-v1-1"}),
        ("/v1/chat/completions", {"authorization": "Bearer eyJhbGciOi"}),
        ("/openai/deployments/d/chat/completions", OPENAI_KEY),
    ],
)
def test_a_key_never_goes_to_a_default_that_did_not_issue_it(path, headers):
    with pytest.raises(Declined, match="--upstream"):
        url_for(path, headers)


@pytest.mark.parametrize(
    ("upstream", "path", "expected"),
    [
        ("/v1/", "/v1/chat/completions", "/v1/chat/completions"),
        ("/v1beta/openai", "/v1/chat/completions", "/v1beta/openai/chat/completions"),
        ("/api/v1", "/v1/messages", "/api/v1/messages"),
        ("", "/v1/messages", "/v1/messages"),
        ("/v1", "/chat/completions", "/v1/chat/completions"),
        ("/v1", "/api/tags", "/api/tags"),
        ("/llm/v1", "/props", "/llm/props"),
        ("", "/openai/deployments/d/chat/completions", "/openai/deployments/d/chat/completions"),
        ("/openai/v1", "/openai/v1/responses", "/openai/v1/responses"),
        ("/openai/v1", "/v1/responses", "/openai/v1/responses"),
        ("/d?api-version=1", "/v1/responses", "/d/responses?api-version=1"),
        ("", "//elsewhere.test/x", "//elsewhere.test/x"),
        ("", "@elsewhere.test/x", "/@elsewhere.test/x"),
    ],
)
def test_a_path_lands_where_it_would_have_without_foldline(upstream, path, expected):
    origin = "http://127.0.0.1:1"
    assert url_for(path, {}, upstream=origin + upstream) == origin + expected


def test_two_upstreams_split_the_dialects(start, endpoint):
    with Endpoint() as other:
        proxy = start(anthropic_upstream=other.origin)
        for dialect in ("chat", "responses", "messages"):
            surveyor(proxy, dialect).ask()
        assert [request.dialect for request in other.requests] == ["messages"]
    assert [request.dialect for request in endpoint.requests] == ["chat", "responses"]


def test_azures_path_key_and_query_work(start, endpoint):
    proxy = start(upstream=endpoint.origin)
    path = "/openai/deployments/mine/chat/completions"
    url = f"{proxy.origin}{path}?api-version=2026-01-01"
    assert CLIENT.post(url, json=surveyor(proxy).body(), headers={"api-key": "k"}).is_success
    [request] = endpoint.requests
    assert (request.path, request.query) == (path, "api-version=2026-01-01")
    assert request.headers["api-key"] == "k" and RECALL in request.tools


def test_a_request_that_comes_back_to_foldline_is_refused(start, endpoint):
    proxy = start()
    surveyor(proxy).ask()
    via = {"x-foldline-via": endpoint.requests[0].headers["x-foldline-via"]}
    response = surveyor(proxy, headers=via).post()
    assert response.status_code == 508 and "foldline itself" in response.text
