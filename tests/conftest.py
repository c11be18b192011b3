import gc
from pathlib import Path

import pytest
from hypothesis import settings

from tests.helpers.launcher import use_fork_server
from tests.helpers.project import Project
from tests.helpers.server import Server
from tests.helpers.timings import REAL, SHORT
from vigilo.support.timings import TIMINGS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# `make quick` leaves out the tests with these marks. Each is given for the fixture that a test uses, never by hand.
MARK_BY_FIXTURE = {"temporal": "cluster", "browser": "browser", "real_guest": "real_guest"}
CLUSTER_TESTS = Path(__file__).with_name("cluster")
# These run only when they are named, as `make test-peers` does.
collect_ignore = ["peers"]


def pytest_configure():
    # This is the program's own pace. At Python's, the collector would search this large process far too often.
    gc.set_threshold(50_000, 20, 20)
    use_fork_server()
    for name, secs in SHORT.items():
        setattr(TIMINGS, name, secs)


def pytest_itemcollected(item):
    for fixture, mark in MARK_BY_FIXTURE.items():
        if fixture in item.fixturenames:
            item.add_marker(mark)
    if item.path.is_relative_to(CLUSTER_TESTS):
        item.add_marker("cluster")


def pytest_collection_modifyitems(items):
    """Tests that wait on servers go first, so that others run meanwhile and none is left for the end."""
    items.sort(key=lambda item: not (item.get_closest_marker("cluster") or "own_postgres" in item.fixturenames))
    gc.freeze()


@pytest.fixture
def timings(monkeypatch):
    """Sets timings by name for this test, and for the processes that it starts afterwards."""

    def change(**secs_by_name):
        for name, secs in secs_by_name.items():
            monkeypatch.setattr(TIMINGS, name, secs)

    return change


@pytest.fixture
def real_timings(timings):
    """The test runs with the timings that users have."""
    timings(**REAL)


@pytest.fixture
def serve():
    """Starts loopback servers, and stops them after the test."""
    servers = []

    def start(handler):
        servers.append(Server(handler))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture(scope="session")
def postgres():
    from tests.helpers.postgres import Postgres

    with Postgres() as server:
        yield server


@pytest.fixture
def own_postgres():
    """A server that the test may stop."""
    from tests.helpers.postgres import Postgres

    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty store of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'vigilo.db'}"
    return request.getfixturevalue("postgres").new_store()


@pytest.fixture
def project(request, tmp_path):
    """On SQLite, or on each store if the test also uses `database_url`."""
    url = request.getfixturevalue("database_url") if "database_url" in request.fixturenames else None
    folder = Project(tmp_path, url)
    yield folder
    folder.close()
