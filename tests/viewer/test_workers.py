"""A queued run in the viewer, as its workers come and go."""

import asyncio

from playwright.async_api import expect

from tests.helpers.agents import Held
from tests.helpers.browser import IN_BROWSER, start_viewer
from tests.helpers.cluster import cluster, temporal
from tests.helpers.project import cases, profile

__all__ = ["cluster", "temporal"]

pytestmark = IN_BROWSER


async def test_a_queued_run_whose_worker_dies_is_not_shown_as_running(cluster, serve, timings, page):
    timings(worker_report=0.2, worker_absent=3.0)
    agent = Held(after=2)
    cluster.write(profile(serve(agent).url), cases(6))
    run_id = await asyncio.to_thread(cluster.queue, chunk_size=6, heartbeat_timeout_secs=5)
    address, state = start_viewer(cluster)[1], page.locator("h1")
    await page.goto(f"{address}/runs/{run_id}")
    await expect(state).to_have_text("Queued")
    worker = cluster.worker()
    await expect(state).to_have_text("Running")
    await expect(page.locator("#cases tr.passed")).to_have_count(2)

    worker.kill()

    await expect(state).to_have_text("No worker")
    await expect(page.locator(".command")).to_contain_text("vigilo worker start")
    assert "no worker" in cluster.vigilo("run", "list").out
    await page.goto(address)
    await expect(page.locator("#runs .badge")).to_have_text("No worker")

    agent.release()
    cluster.worker()
    await expect(page.locator("#runs .badge")).to_have_text("Passed")
