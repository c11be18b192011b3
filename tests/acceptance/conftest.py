import pytest

from tests.acceptance.decisions import Scripted


@pytest.fixture
def scripted(project, serve):
    return Scripted(project, serve)
