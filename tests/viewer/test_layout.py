"""What comes first on a page, and what stays readable at each width."""

import pytest
from playwright.async_api import expect

from tests.helpers.browser import IN_BROWSER, PHONE, overflows, titles
from tests.viewer.runs import CAPITALS, asks, run

pytestmark = IN_BROWSER

TABLET_WIDTHS = (768, 860, 960)
WORSE = ("--set", "agent.model=worse")
NARROWEST_COLUMN = "(heads) => Math.min(...heads.map((head) => head.offsetWidth))"
IS_CUT = "(all) => all.some((each) => each.scrollWidth > each.clientWidth + 1)"


def long_id(number):
    return f"billing/refunds/partial/after-thirty-days/region-{number}/with-a-gift-card/and-a-missing-receipt"


@pytest.fixture
def compared(project, agent):
    listed = [
        asks(long_id(n), f"May I have refund {n}?", "You may have it", "You may have it", worse="You may not")
        for n in range(12)
    ]
    run(project, agent, listed, "--label", "main")
    run(project, agent, listed, "--label", "feature/refunds", "--baseline", "main", *WORSE)


async def test_the_summary_comes_before_the_list_which_a_link_skips_to(compared, address_of, page):
    await page.set_viewport_size(PHONE)
    await page.goto(address_of())
    for summary, listing in (("#causes", "#cases"), ("#statistics", "#pairs")):
        await expect(page.locator(listing)).to_be_visible()
        above, below = [await page.locator(part).bounding_box() for part in (summary, listing)]
        assert above["y"] < min(below["y"], 2 * PHONE["height"])

        await page.locator(".skip:visible").press("Enter")
        await expect(titles(page).first).to_be_in_viewport()
        await page.keyboard.press("Tab")
        await expect(page.locator(".list :focus")).to_have_count(1)
        await page.keyboard.press("c")


async def test_the_keyboard_reaches_the_causes_before_any_case(compared, address_of, page):
    await page.goto(address_of())
    for _ in range(12):
        await page.keyboard.press("Tab")
        if await page.locator("#causes :focus").count():
            break
    await expect(page.locator("#causes a")).to_be_focused()


async def test_long_ids_keep_the_part_in_which_they_differ(compared, address_of, page):
    await page.goto(address_of())
    for listing in ("#cases", "#pairs"):
        names = page.locator(f"{listing} .opens:visible")
        await expect(names).to_contain_text([f"region-{number}/" for number in range(12)])
        assert not await names.evaluate_all(IS_CUT)
        await page.keyboard.press("c")


async def expect_readable_on_a_tablet(page, listing):
    await expect(page.locator(listing)).to_be_visible()
    for width in TABLET_WIDTHS:
        await page.set_viewport_size({"width": width, "height": 900})
        assert await page.locator(f"{listing} th:visible").evaluate_all(NARROWEST_COLUMN) >= 70, width
        assert not await overflows(page), width


async def test_every_column_of_cases_has_room_on_a_tablet(compared, address_of, page):
    await page.goto(address_of())
    await expect_readable_on_a_tablet(page, "#cases")
    listing = await page.locator("#list").bounding_box()
    for card in await page.locator(".sidebar:visible > .card").all():
        above = await card.bounding_box()
        assert above["y"] + above["height"] + 8 < listing["y"]
    await page.keyboard.press("c")
    await expect_readable_on_a_tablet(page, "#pairs")


async def test_long_labels_are_told_apart_in_the_list_and_the_picker(project, agent, viewer, page):
    labels = [f"nightly/refund-assistant/candidate-{letter}/temperature-zero-long" for letter in "ba"]
    for label in reversed(labels):
        run(project, agent, CAPITALS[:1], "--label", label)
    await page.goto(viewer)
    await expect(titles(page)).to_have_text(labels)
    await expect_readable_on_a_tablet(page, "#runs")
    await page.set_viewport_size({"width": TABLET_WIDTHS[0], "height": 900})
    assert not await page.locator("#runs td:first-child > *").evaluate_all(IS_CUT)
    first, last = [await end.bounding_box() for end in await page.locator(".trend").first.locator("[dy='18']").all()]
    assert first["x"] + first["width"] < last["x"]

    await page.goto(f"{viewer}/compare")
    await expect(page.locator("option:checked")).to_contain_text(["date-a", "date-b"])


@pytest.mark.parametrize("label", ["feature/refunds", "feature%2Frefunds"])
async def test_a_label_with_a_slash_names_its_run(compared, viewer, page, label):
    for path, heading in {
        f"runs/{label}": "Failed",
        f"runs/{label}/cases/0": "region-0",
        f"compare?run={label}": "Regression",
    }.items():
        await page.goto(f"{viewer}/{path}")
        await expect(page.locator("h1")).to_contain_text(heading)
