import pytest
from hypothesis import settings

from tests.helpers.project import Project
from tests.helpers.server import Server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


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
