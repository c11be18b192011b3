import pytest

from tests.helpers.browser import address_of, browser, page, viewer
from tests.viewer.runs import scripted

__all__ = ["address_of", "browser", "page", "viewer"]


@pytest.fixture
def agent(serve):
    return serve(scripted).url
