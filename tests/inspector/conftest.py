import pytest

from tests.redis_server import RedisServer


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    if request.param == "sqlite":
        yield str(tmp_path / "foldline.db")
    else:
        with RedisServer(tmp_path) as server:
            yield server.url
