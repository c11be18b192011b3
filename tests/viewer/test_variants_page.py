"""Several runs side by side, in the viewer and in the HTML file."""

import pytest
from playwright.async_api import expect

from tests.acceptance.variants import Models, failing
from tests.helpers.agents import Held
from tests.helpers.browser import IN_BROWSER, PHONE, overflows
from tests.helpers.docs import blocks
from tests.helpers.project import FILES, case_id, cases, profile
from tests.helpers.waiting import until

pytestmark = IN_BROWSER

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def swept(project, serve):
    models = Models(project, serve)
    models.wrong = MARKUP
    scripts = {"base": failing([19]), "small": failing(range(12)), "<i>strict</i>": failing([19])}
    models.configure(20, scripts, {"<i>strict</i>": {"checks": [{"not_contains": "password"}]}})
    return models.sweep("--html", "sweep.html", "--json").json["runs"]


@pytest.mark.parametrize("where", ["viewer", "file"])
async def test_the_runs_their_differences_and_their_replies(project, swept, request, page, where):
    file = (project.folder / "sweep.html").as_uri()
    await page.goto(file if where == "file" else f"{request.getfixturevalue('viewer')}/variants?sweep=small")

    await expect(page.locator("h1")).to_have_text("Sweep complete")
    small = page.locator("#variants tbody tr").nth(1).locator("td")
    await expect(small).to_contain_text(["small", "Failed", "40% (21.9% to 61.3%)", "1.00", "s"])
    await expect(page.locator("#changes .badge")).to_have_text(["Worse", "Not comparable"])
    await expect(page.locator("#grid th")).to_have_text(["Case", "base", "small", "<i>strict</i>"])
    first = page.locator("#grid tbody tr").first.locator("td")
    await expect(first).to_have_text([case_id(0), "Pass text 0", f"Fail {MARKUP} 0", "Unpaired (pass) text 0"])
    await page.set_viewport_size(PHONE)
    assert not await overflows(page)


async def test_a_swept_run_leads_to_the_page_and_that_to_each_case(swept, viewer, page):
    await page.goto(viewer)
    await page.click("#runs a >> text=Variants")
    await page.click("#grid [data-label=small] a")
    await page.wait_for_url(f"**/runs/{swept[1]['run_id']}/cases/0?base=*")
    await expect(page.locator(".before")).to_contain_text("in base, which passed")

    await page.goto(f"{viewer}/runs/small")
    await page.keyboard.press("v")
    await page.click("#changes a >> text=small")
    await expect(page.locator("h1")).to_have_text("Regression")


async def test_a_sweep_that_lacks_a_run_is_not_shown_as_complete(project, swept, viewer, page):
    assert project.vigilo("run", "delete", "small").code == 0
    await page.goto(f"{viewer}/variants?sweep=base")
    await expect(page.locator("h1")).to_have_text("Not fully checked")
    await expect(page.locator("#headline")).to_contain_text("The store lacks 1 of the sweep's runs.")


async def test_the_page_follows_a_sweep_to_its_end(project, serve, viewer, page):
    held = Held(after=8)
    project.write(profile(serve(held).url, variants={"a": {}, "b": {}, "c": {}}), cases(8))
    project.start("run", "sweep", *FILES)
    until(lambda: not held.allowance and held.waiting)
    await page.goto(f"{viewer}/variants?sweep=a")
    await expect(page.locator("#variants .badge")).to_have_text(["Passed", "Running"])
    await expect(page.locator("h1")).to_have_text("Not fully checked")
    held.release()
    await expect(page.locator("h1")).to_have_text("Sweep complete")


async def test_the_manual_s_addresses_answer(swept, viewer, page):
    for line in blocks("docs/viewer.md", "text")[1].splitlines():
        await page.goto(viewer + line.split()[0])
        await expect(page.locator("#grid")).to_be_visible()


async def test_any_runs_can_be_named_and_a_bad_address_is_explained(project, swept, viewer, page):
    project.test("--variant", "base", "--label", "alone")
    await page.goto(f"{viewer}/variants?runs=base,alone,small")
    await expect(page.locator("h1")).to_have_text("Regression")
    for query, said in (
        ("", "from 2 to 50 runs"),
        ("runs=base,small,base", "two names mean run"),
        ("runs=base,absent", "no stored run matches"),
        ("sweep=alone", "was not made by"),
    ):
        await page.goto(f"{viewer}/variants?{query}")
        await expect(page.locator("main")).to_contain_text(said, ignore_case=True)
