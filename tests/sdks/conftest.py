import pytest

from tests.long_task import LongTask

WINDOW = 6000


@pytest.fixture
def task(endpoint):
    endpoint.window = WINDOW
    return LongTask(endpoint)


@pytest.fixture
def read_file(task):
    def read_file(path: str) -> str:
        """Return the text of a file."""
        return task.files[path]

    return read_file


@pytest.fixture(autouse=True)
def base_urls(monkeypatch, start):
    """All that a user changes."""
    url = start(window=WINDOW).url
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", url.removesuffix("/v1"))
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "made-up")
    for name in ("OPENAI_API_BASE", "ANTHROPIC_API_URL", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "true")
