import pytest

from tests.loading.reading import Reader


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """One for a module, so that property tests can use it too."""
    return Reader(tmp_path_factory.mktemp("files"))
