"""The list of runs, when there are more than a page holds."""

from playwright.async_api import expect

from tests.helpers.browser import IN_BROWSER, titles
from tests.viewer.runs import CAPITALS, run

pytestmark = IN_BROWSER


async def test_charts_profiles_and_the_picker_know_every_run(project, agent, viewer, page):
    run(project, agent, CAPITALS[:1], "--label", "oldest", profile_id="retired")
    for number in range(31):
        run(project, agent, CAPITALS[:1], "--label", f"night-{number}")
    await page.goto(viewer)

    await expect(page.locator(".count")).to_have_text("1 to 30 of 32 runs")
    await expect(page.locator(".trend").first.locator("circle")).to_have_count(31)
    await expect(page.locator("[aria-label=Profiles] a")).to_have_text(["All profiles", "tests", "retired"])
    await page.click("text=Next page")
    await expect(titles(page)).to_have_text(["night-0", "oldest"])
    await page.click("text=Previous page")
    await expect(titles(page).first).to_have_text("night-30")
    await page.goto(f"{viewer}/compare")
    await expect(page.locator("[name=base] option")).to_have_count(32)


async def test_runs_are_found_by_a_search_and_by_their_gate(project, agent, viewer, page):
    for label, model in (("night-1", "worse"), ("night-2", "good"), ("day-1", "worse")):
        run(project, agent, CAPITALS[:1], "--label", label, "--set", f"agent.model={model}")
    await page.goto(viewer)

    await page.click("[data-gate=failed]")
    await expect(titles(page)).to_have_text(["day-1", "night-1"])
    await page.fill("#search", "NIGHT")
    await page.press("#search", "Enter")
    await expect(titles(page)).to_have_text(["night-1"])
    await page.click("[data-facet=gate]")
    await expect(titles(page)).to_have_text(["night-2", "night-1"])
    await page.goto(f"{viewer}/?search=night&page=2")
    await expect(page.get_by_text("No more runs.")).to_be_visible()
    await page.goto(f"{viewer}/?search=nothing")
    await expect(page.get_by_text("No run matches.")).to_be_visible()
