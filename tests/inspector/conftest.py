import pytest

from foldline.session import vault
from tests.redis_server import RedisServer


@pytest.fixture(autouse=True)
def patient_with_the_store(monkeypatch):
    """A busy machine must not pass for a store that is down."""
    monkeypatch.setattr(vault, "PATIENCE_SECONDS", 10)


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    if request.param == "sqlite":
        yield str(tmp_path / "foldline.db")
    else:
        with RedisServer(tmp_path) as server:
            yield server.url
