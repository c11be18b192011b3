import pytest

from tests.acceptance.decisions import Scripted
from tests.helpers.cluster import cluster, temporal

__all__ = ["cluster", "temporal"]


@pytest.fixture
def scripted(project, serve):
    return Scripted(project, serve)
