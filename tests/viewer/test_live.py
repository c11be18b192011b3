"""What only the viewer has: the list of runs, pages of cases, and following a run as it goes."""

import asyncio
import json
import shutil
import threading

import pytest
from playwright.async_api import expect

from tests.helpers.browser import IN_BROWSER, PHONE, overflows, start_viewer, titles
from tests.helpers.project import profile
from tests.viewer.runs import CAPITALS, FILES, asks, run, scripted

pytestmark = IN_BROWSER


def start_held_run(project, serve):
    """A run whose last case waits for the event."""
    released = threading.Event()

    async def held(received):
        while "Japan" in received.body["input"] and not released.is_set():  # noqa: ASYNC110 (set by another thread)
            await asyncio.sleep(0.02)
        return scripted(received)

    project.write(profile(serve(held).url))
    project.save("cases.jsonl", "".join(json.dumps(each) + "\n" for each in (CAPITALS[0], CAPITALS[4])))
    return project.start("run", "test", *FILES), released


async def test_a_run_is_followed_from_an_empty_store_to_its_gate(project, database_url, serve, viewer, page):
    await page.goto(viewer)
    await expect(page.locator("h1")).to_have_text("No runs yet")
    _, released = start_held_run(project, serve)
    await expect(page.locator("#runs .badge")).to_have_text("Running")
    await titles(page).click()

    await expect(page.locator("#headline")).to_contain_text("1 of 2 cases passed, 1 not yet checked")
    await expect(page.locator("h1")).to_have_text("Running")
    await titles(page).last.focus()
    released.set()
    await expect(page.locator("h1")).to_have_text("Passed")
    await expect(page.locator("#gate")).to_be_visible()
    await expect(page.locator("body")).not_to_have_attribute("data-live", "")
    await expect(titles(page).last).to_be_focused()


async def test_a_killed_run_and_a_stopped_viewer_are_both_told(project, serve, page):
    viewer, address = start_viewer(project)
    running, _ = start_held_run(project, serve)
    await page.goto(address)
    await titles(page).click()
    await expect(page.locator("h1")).to_have_text("Running")

    running.kill()
    await expect(page.locator("h1")).to_have_text("Interrupted")
    await expect(page.locator(".command")).to_contain_text("vigilo run resume")
    viewer.kill()
    await expect(page.locator("#trouble:visible")).to_contain_text("the viewer has stopped")


async def test_runs_are_listed_and_charted_by_profile(project, database_url, agent, viewer, page):
    run(project, agent, CAPITALS[:1], "--label", "other", profile_id="100% <other>")
    run(project, agent, CAPITALS[:2], "--label", "first")
    run(project, agent, CAPITALS[:2], "--label", "second", "--set", "agent.model=worse")
    await page.goto(viewer)

    await expect(titles(page)).to_have_text(["second", "first", "other"])
    await expect(page.locator("#runs .badge")).to_have_text(["Failed", "Failed", "Passed"])
    rates = page.locator(".trend").first
    await expect(rates.locator("title")).to_contain_text(["first: 50% (9.5% to 90.5%)", "second: 0% (0% to 65.8%)"])
    await page.set_viewport_size(PHONE)
    assert not await overflows(page)
    await page.click("nav >> text=100% <other>")
    await expect(titles(page)).to_have_text(["other"])
    await rates.locator("circle").click()
    await expect(page.locator("h1")).to_have_text("Passed")


async def test_a_long_list_comes_in_pages(project, agent, viewer, page):
    run(project, agent, [asks(f"case-{number}", "Say", "yes", "no" if number % 2 else "yes") for number in range(210)])
    await page.goto(f"{viewer}/runs/latest")
    seen = []
    for first in ("case-1", "case-201", "case-190"):
        await expect(titles(page).first).to_have_text(first)
        await page.wait_for_load_state()
        seen += await titles(page).all_text_contents()
        await page.keyboard.press("n")
    assert seen == [f"case-{number}" for number in (*range(1, 210, 2), *range(0, 210, 2))]

    await page.go_back()
    await titles(page).nth(50).click()
    await page.click("text=All cases")
    await expect(titles(page).nth(50)).to_be_focused()
    await expect(titles(page).first).to_have_text("case-201")


@pytest.mark.parametrize(("ending", "state"), [("kill", "Interrupted"), ("cancel", "Cancelled")])
async def test_selected_text_does_not_hold_back_the_end_of_a_run(project, serve, viewer, page, ending, state):
    running, _ = start_held_run(project, serve)
    await page.goto(viewer)
    await titles(page).click()
    await expect(page.locator("#headline")).to_contain_text("1 of 2 cases passed")
    await page.evaluate("getSelection().selectAllChildren(document.querySelector('main'))")

    if ending == "kill":
        running.kill()
    else:
        project.vigilo("run", "cancel", "latest")
    await expect(page.locator("h1")).to_have_text(state)


async def test_the_page_of_the_latest_run_stays_with_that_run(project, serve, agent, viewer, page):
    running, _ = start_held_run(project, serve)
    await page.goto(viewer)
    await expect(titles(page)).to_have_count(1)
    await page.goto(f"{viewer}/runs/latest")
    await page.wait_for_url(f"**/runs/{project.status()['run_id']}")

    assert run(project, agent, CAPITALS[:1])["exit_code"] == 0
    running.kill()
    await expect(page.locator("h1")).to_have_text("Interrupted")
    await page.reload()
    await expect(titles(page)).to_have_text(["france", "japan"])


async def test_a_store_that_is_deleted_and_made_anew_is_followed(project, agent, viewer, page):
    old = run(project, agent, CAPITALS[:1], "--label", "old")
    await page.goto(viewer)
    await expect(titles(page)).to_have_text(["old"])

    shutil.rmtree(project.folder / ".vigilo")
    await expect(page.locator("h1")).to_have_text("No runs yet")
    run(project, agent, CAPITALS[:1], "--label", "new")
    await expect(titles(page)).to_have_text(["new"])
    assert (await page.goto(f"{viewer}/runs/{old['run_id']}")).status == 404
