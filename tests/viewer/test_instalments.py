"""A search that takes more than one answer, as on a large run. Here the server is given no time at all."""

import threading
from contextlib import closing

import pytest
import pytest_asyncio
from aiohttp.test_utils import TestServer as LoopbackServer
from playwright.async_api import expect

from tests.helpers.browser import IN_BROWSER, titles
from tests.viewer.runs import asks, run
from vigilo.store.engine.database import Store
from vigilo.store.read import browsing
from vigilo.viewer import comparisons, lists
from vigilo.viewer.server import application

pytestmark = IN_BROWSER


@pytest_asyncio.fixture(loop_scope="session")
async def hurried(project, monkeypatch):
    monkeypatch.setattr(browsing, "WINDOW", 20)
    monkeypatch.setattr(lists, "SEARCH_LIMIT_SECS", 0)
    monkeypatch.setattr(lists, "COUNT_LIMIT_SECS", 0)
    with Store(project.database_url) as store, closing(comparisons.ComparisonCache(store)) as known:
        async with LoopbackServer(application(store, known)) as server:
            yield f"http://127.0.0.1:{server.port}"


@pytest.fixture
def runs(project, agent):
    listed = [asks(f"case-{n}", "rare" if n % 60 == 59 else "common", "yes", "yes") for n in range(150)]
    for _ in range(2):
        run(project, agent, listed)


@pytest.fixture
def released(monkeypatch):
    """Comparisons wait until it is set."""
    released, compare = threading.Event(), comparisons.compare_past_runs
    monkeypatch.setattr(comparisons, "compare_past_runs", lambda *given: released.wait(120) and compare(*given))
    return released


async def test_the_page_goes_on_searching_until_it_is_full_or_the_run_ends(runs, hurried, page):
    await page.goto(f"{hurried}/runs/latest?search=rare")
    await expect(page.get_by_text("No more cases.")).to_be_visible()
    await expect(titles(page)).to_have_text(["case-59", "case-119"])

    await titles(page).first.click()
    await page.click("text=Next")
    await expect(titles(page)).to_have_text(["case-119"])

    await page.goto(f"{hurried}/runs/latest?search=common")
    await expect(page.get_by_role("link", name="Next page")).to_be_visible()
    seen = await titles(page).all_text_contents()
    await page.get_by_role("link", name="Next page").click()
    await expect(page.get_by_text("No more cases.")).to_be_visible()
    seen += await titles(page).all_text_contents()
    assert seen == [f"case-{n}" for n in range(150) if n % 60 != 59]


async def test_a_comparison_that_is_not_ready_fills_itself_in(runs, hurried, page, released):
    await page.goto(f"{hurried}/compare")
    await expect(page.get_by_role("status")).to_have_text("Pairing 150 cases…")
    released.set()
    await expect(page.locator("h1")).to_have_text("No regression found")


async def test_a_comparison_that_proves_impossible_after_a_wait_says_why(runs, hurried, page, released):
    await page.goto(f"{hurried}/compare?base=latest&run=latest")
    await expect(page.get_by_role("status")).to_have_text("Pairing 150 cases…")
    released.set()
    await expect(page.locator("h1")).to_contain_text("Both names mean")
