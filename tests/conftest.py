"""Fixtures that run the service as real processes. tests/processes.py describes what they give."""

import pytest

from tests.processes import Cluster


@pytest.fixture(scope="session", autouse=True)
def _own_data_folder(tmp_path_factory):
    """Keeps the signing key and named models out of the user's data folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture
def cluster(tmp_path_factory):
    """For a test that needs settings of its own, or that kills something."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture(scope="module")
def module_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("module")) as started:
        yield started


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("shared")) as started:
        yield started


@pytest.fixture(scope="session")
def embedded_server(shared_cluster):
    """With default settings and no Redis. Tests share it, so they cancel the jobs they leave."""
    return shared_cluster.server().ready()


@pytest.fixture(scope="session")
def redis_server(shared_cluster):
    """With default settings, a Redis and one worker."""
    return shared_cluster.on_redis()


@pytest.fixture(params=["embedded_server", "redis_server"], ids=["embedded", "redis"])
def server(request):
    """Each of the two shared servers in turn."""
    return request.getfixturevalue(request.param)
