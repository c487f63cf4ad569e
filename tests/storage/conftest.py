import pytest

from foldline_storage import open_store
from tests.redis_server import RedisServer, redis_cluster


@pytest.fixture
async def opened():
    """Opens stores, and closes them after the test."""
    stores = []

    def open_one(location, ttl_seconds=60):
        stores.append(open_store(str(location), ttl_seconds))
        return stores[-1]

    yield open_one
    for store in stores:
        await store.close()


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server


@pytest.fixture(scope="package")
def running_cluster(tmp_path_factory):
    with redis_cluster(tmp_path_factory.mktemp("cluster")) as nodes:
        yield nodes


@pytest.fixture
def cluster(running_cluster):
    for node in running_cluster:
        node.flush()
    return running_cluster
