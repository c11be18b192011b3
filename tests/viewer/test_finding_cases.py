"""Filters and search, in the viewer and in the HTML report."""

from aiohttp import web
from playwright.async_api import expect

from tests.helpers.browser import IN_BROWSER, follow, titles
from tests.viewer.runs import answering, asks, run

pytestmark = IN_BROWSER


async def expect_found(page, search, names):
    await page.fill("#search", search)
    await page.press("#search", "Enter")
    await expect(page.locator("[data-facet=search] b")).to_have_text(search)
    await expect(titles(page)).to_have_text(names)


async def test_a_tag_and_a_cause_add_to_the_verdict_and_the_search(project, agent, address_of, page):
    run(project, agent)
    await page.goto(address_of())
    chips, count = page.locator("[data-facet]:visible"), page.locator(".count")
    await page.click("[data-verdict=failed]")
    await expect(count).to_have_text("2 cases")
    await expect_found(page, "capital of", ["australia", "turkey"])

    await page.click("#tags >> text=europe")
    await expect(chips).to_have_text(["verdict failed ✕", "tag europe ✕", "search capital of ✕"])
    await page.click("#causes >> text=exact-match")
    await expect(chips).to_contain_text(["verdict", "tag", "cause", "search"])
    await expect(count).to_have_text("1 case")
    await page.click("[data-facet=tag]")
    await expect(count).to_have_text("2 cases")

    await titles(page).last.click()
    await expect(page.locator(".place:visible")).to_have_text("2 of 2")
    await page.click(".case:visible .chip >> text=asia")
    await expect(chips).to_contain_text(["verdict", "tag asia", "cause", "search"])
    await page.click("[data-facet=search]")
    await expect(page.locator("#search")).to_have_value("")


async def test_a_filtered_list_has_a_position_and_a_previous_page(project, agent, viewer, page):
    listed = [asks(f"case-{number}", "Say", "yes", "yes", ["kept"] * (number > 4)) for number in range(210)]
    run(project, agent, listed)
    await page.goto(f"{viewer}/runs/latest?tag=kept")
    for link, position, first in (
        ("Next page", "101 to 200", "case-105"),
        ("Next page", "201 to 205", "case-205"),
        ("Previous page", "101 to 200", "case-105"),
        ("Previous page", "1 to 100", "case-5"),
    ):
        await page.click(f"text={link}")
        await expect(page.locator(".count")).to_have_text(f"{position} of 205 cases")
        await expect(titles(page).first).to_have_text(first)
    await expect(page.get_by_text("Previous page")).to_have_count(0)

    await titles(page).last.click()
    await expect(page.locator(".place")).to_have_text("100 of 205")
    await page.wait_for_load_state()
    await follow(page, "j", "Passed case-105")
    await page.keyboard.press("u")
    await expect(page.locator(".count")).to_have_text("101 to 200 of 205 cases")


async def test_a_search_finds_values_and_not_keys(project, agent, address_of, page):
    listed = [
        asks("keyed", {"question": "Why?", "about": {"question": "sky"}}, {"question": "blue"}, "no"),
        asks("said", {"question": "A good question"}, "yes", "no"),
        asks("chat", {"messages": [{"role": "user", "content": "Hi"}]}, "yes", "no"),
    ]
    run(project, agent, listed)
    await page.goto(address_of())

    await expect_found(page, "question", ["said"])
    await expect_found(page, "sky", ["keyed"])
    await expect_found(page, "user", [])
    await expect_found(page, '"question":"sky"', ["keyed"])
    await expect_found(page, '"question": "sky"', ["keyed"])
    await expect_found(page, '"question":"Why?"', ["keyed"])


async def test_a_search_finds_an_earlier_turn_and_an_errors_text(project, serve, address_of, page):
    def chat(received):
        said = received.body["messages"][-1]["content"]
        if said == "Crash":
            return web.Response(status=500, text="the pool is exhausted")
        return {"choices": [{"message": {"content": "Which colour?" if said == "A hat" else "Done"}}]}

    turns = {"hat": ["A hat", "Red"], "crash": ["Crash"], "other": ["Hello", "Bye"]}
    listed = [{"id": name, "input": {"turns": each}, "expected": "Done"} for name, each in turns.items()]
    config = {"request_format": "openai_compatible_chat_completions", "conversation": {"max_steps": 2}}
    run(project, serve(chat).url, listed, agent={"config": config})
    await page.goto(address_of())

    await expect_found(page, "which colour", ["hat"])
    await expect_found(page, "pool is exhausted", ["crash"])
    await expect_found(page, "assistant", [])


async def test_a_search_finds_the_baselines_reply(project, serve, address_of, page):
    url = answering(serve, old=["Marseille", "Oslo"], new=["Paris", "Oslo"])
    listed = [{"id": name, "input": "Capital?", "expected": city} for name, city in (("fr", "Paris"), ("no", "Oslo"))]
    run(project, url, listed, "--concurrency", 1, "--set", "agent.model=old", "--label", "main")
    run(project, url, listed, "--concurrency", 1, "--set", "agent.model=new", "--baseline", "main")
    await page.goto(address_of())
    await expect_found(page, "marseille", ["fr"])
