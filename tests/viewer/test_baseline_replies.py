"""Which baseline a case is shown against, and how much of its reply."""

import pytest
from playwright.async_api import expect

from tests.helpers.browser import IN_BROWSER, follow, report_address, titles
from tests.viewer.runs import answering, asks, run

pytestmark = IN_BROWSER

OPENING = "Thank you for writing to us about your order. " * 12
GOOD, BAD = (f"{OPENING}It {word} be refunded. {OPENING}Goodbye." for word in ("will", "cannot"))
REFUND = [{"id": "refund", "input": "Refund?", "expected": GOOD}]


def run_model(project, url, listed, model, *options, **fields):
    return run(project, url, listed, "--label", model, "--set", f"agent.model={model}", *options, **fields)


@pytest.fixture
def three_runs(project, agent):
    """The last was made against `own`, and will be compared with `chosen`."""
    listed = [
        asks("same", "Say", "yes", "yes"),
        asks("wrong", "Say", "yes", "no", own="own says no", chosen="chosen says no"),
        asks("fixed", "Say", "yes", "yes", own="own erred", chosen="chosen erred"),
        asks("broken", "Say", "yes", "no", own="own broke it", chosen="yes"),
    ]
    run_model(project, agent, listed, "chosen")
    run_model(project, agent, listed, "own")
    run_model(project, agent, listed, "last", "--baseline", "own")


async def test_every_pair_shows_the_chosen_baseline_in_the_order_of_its_list(three_runs, viewer, page):
    await page.goto(f"{viewer}/compare?base=chosen&run=last")
    await expect(titles(page)).to_have_text(["broken", "fixed", "wrong", "same"])
    await page.keyboard.press("j")

    for key, heading, reply, number in (
        ("Enter", "Failed broken", "yes", 1),
        ("j", "Passed fixed", "chosen erred", 2),
        ("j", "Failed wrong", "chosen says no", 3),
        ("j", "Passed same", "yes", 4),
        ("k", "Failed wrong", "chosen says no", 3),
    ):
        await follow(page, key, heading)
        await expect(page.locator(".before h2")).to_contain_text("in chosen")
        await expect(page.locator(".before .prose")).to_have_text(reply)
        await expect(page.locator(".place")).to_have_text(f"{number} of 4")
    await page.keyboard.press("u")
    await expect(titles(page).nth(2)).to_be_focused()
    await expect(page.locator(".toolbar")).to_contain_text("Against chosen")


async def test_the_baselines_own_case_is_shown_against_the_compared_run(three_runs, viewer, page):
    await page.goto(f"{viewer}/compare?base=chosen&run=last&change=newly-passing")
    await page.click("[data-label=Baseline] a")

    await expect(page.locator(".reply .prose")).to_have_text("chosen erred")
    await expect(page.locator(".before h2")).to_contain_text("The compared run’s reply in last")
    await expect(page.locator(".place")).to_have_text("1 of 1")
    await page.click("text=Back to the comparison")
    await expect(titles(page)).to_have_text(["fixed"])


async def test_a_case_of_the_runs_own_comparison_leads_back_to_it(project, agent, address_of, page):
    listed = [asks("fixed", "Say", "yes", "no", last="yes"), asks("broken", "Say", "yes", "yes", last="no")]
    run_model(project, agent, [asks("wrong", "Say", "yes", "no"), *listed], "own")
    run_model(project, agent, [asks("wrong", "Say", "yes", "no"), *listed], "last", "--baseline", "own")
    await page.goto(address_of())
    await page.keyboard.press("c")
    await page.locator("#pairs .opens").first.click()
    await expect(page.locator("h1:visible")).to_have_text("Failed broken")
    await page.reload()

    await follow(page, "j", "Passed fixed")
    await page.click("a:visible >> text=Back to the comparison")
    await expect(page.locator("#pairs .opens").nth(1)).to_be_focused()


async def test_the_way_back_is_to_the_page_that_has_the_pair(project, agent, viewer, page):
    listed = [asks(f"case-{number}", "Say", "yes", "yes") for number in range(102)]
    for model in ("first", "second"):
        run_model(project, agent, listed, model)
    await page.goto(f"{viewer}/compare")
    await page.click("#pair-99")
    await expect(page.locator(".place")).to_have_text("100 of 102")
    await page.wait_for_load_state()

    await follow(page, "j", "Passed case-100")
    await page.keyboard.press("u")
    await expect(page.locator(".count")).to_have_text("101 to 102 of 102 cases")
    await expect(titles(page).first).to_be_focused()


@pytest.fixture
def long_replies(project, serve):
    url = answering(serve, good=[GOOD], bad=[BAD])
    run_model(project, url, REFUND, "good")
    return lambda *options: run_model(project, url, REFUND, "bad", *options)


async def expect_both_whole(page):
    await page.click("#cases .opens")
    await expect(page.locator(".reply .prose")).to_have_text(BAD)
    await expect(page.locator(".before .prose")).to_have_text(GOOD)
    await expect(page.locator(".before .notice")).to_have_count(0)
    await expect(page.locator(".before mark")).to_have_text(["will", "cannot"])


async def test_long_replies_are_whole_and_their_row_shows_where_they_part(long_replies, address_of, page):
    long_replies("--baseline", "good")
    await page.goto(address_of())
    await expect_both_whole(page)

    await page.go_back()
    await page.click("text=See the two side by side")
    await expect(page.locator("#pairs .marked .clamp")).to_contain_text(["will be", "cannot be"])


@pytest.mark.parametrize("command", ["test", "compare"])
async def test_a_report_has_the_whole_reply_of_a_baseline_from_an_export(project, long_replies, page, command):
    project.export("good.jsonl")
    assert project.vigilo("run", "delete", "good").code == 0
    long_replies("--baseline", "good.jsonl", "--html", "test.html")
    project.vigilo("run", "compare", "good.jsonl", "bad", "--html", "compare.html")
    await page.goto((project.folder / f"{command}.html").as_uri())
    await expect_both_whole(page)


async def test_the_reply_of_a_baseline_that_is_gone_is_said_to_be_cut(project, long_replies, address_of, page):
    long_replies("--baseline", "good")
    assert project.vigilo("run", "delete", "good").code == 0
    await page.goto(address_of())
    await titles(page).click()

    await expect(page.locator(".reply .prose")).to_have_text(BAD)
    await expect(page.locator(".before .notice")).to_contain_text("cut to the 300 characters that the run kept")


async def test_a_short_reply_of_a_baseline_that_is_gone_is_not_said_to_be_cut(project, agent, page):
    listed = [asks("short", "Say", "yes", "yes", bad="no")]
    run_model(project, agent, listed, "good")
    run_model(project, agent, listed, "bad", "--baseline", "good")
    assert project.vigilo("run", "delete", "good").code == 0
    await page.goto(f"{report_address(project)}#case-0")

    await expect(page.locator(".before .prose")).to_have_text("yes")
    await expect(page.locator(".before .notice")).to_have_count(0)
