"""A run's page, in the viewer and in the HTML report."""

from playwright.async_api import expect

from tests.helpers.browser import IN_BROWSER, PHONE, overflows, report_address, titles
from tests.helpers.project import EXACT_MATCH
from tests.viewer.runs import CAPITALS, FAILURES_FIRST, asks, run

pytestmark = IN_BROWSER

GATE = {
    "min_pass_rate": 0.3,
    "max_error_rate": 0.5,
    "rules": [{"id": "east", "tags_any": ["asia"], "min_pass_rate": 1}],
}


async def test_the_verdict_its_reasons_and_failures_come_first(project, agent, address_of, page):
    run(project, agent, gate=GATE)
    await page.goto(address_of())

    await expect(page.locator("h1:visible")).to_have_text("Failed")
    await expect(page.locator("#headline")).to_contain_text("2 of 5 cases passed, 2 failed, 1 errored")
    await expect(page.locator("#gate p").first).to_contain_text("east")
    await expect(page.locator("#gate p").first).to_contain_text("50% (1 of 2)")
    await expect(page.locator("#gate p:visible")).to_have_count(1)
    await page.click("#gate >> text=other rules passed")
    await expect(page.locator("#gate p", has_text="max_error_rate")).to_be_visible()
    await expect(page.locator("#dimensions tr")).to_have_text(["correctness0.40"])
    await expect(page.locator("#tags tr")).to_have_text(["oceania 10%", "europe 333.3%", "asia 250%"])
    assert await page.locator("#latency .bin").count() == 4
    await expect(titles(page)).to_have_text(FAILURES_FIRST)
    turkey = page.locator("#cases tr", has_text="turkey")
    await expect(turkey.locator("[data-label=Expected]")).to_have_text("Ankara")
    await expect(turkey.locator("[data-label=Actual]")).to_have_text("Istanbul")
    await expect(page.locator("#cases tr", has_text="norway")).to_contain_text("the backend is down")


async def test_filters_combine_and_have_addresses(project, agent, address_of, page):
    run(project, agent, gate=GATE)
    await page.goto(address_of())

    await page.click("#tags >> text=europe")
    await expect(titles(page)).to_have_text(["norway", "turkey", "france"])
    await page.click("[data-verdict=failed]")
    await expect(titles(page)).to_have_text(["turkey"])
    await page.reload()
    await expect(titles(page)).to_have_text(["turkey"])
    await page.click("[data-facet=tag]")
    await expect(titles(page)).to_have_text(["australia", "turkey"])
    await page.click("#gate >> text=east")
    await expect(titles(page)).to_have_text(["turkey"])
    await page.click("[data-facet=verdict]")
    await expect(titles(page)).to_have_text(["turkey", "japan"])
    await page.click("[data-facet=rule]")
    await expect(titles(page)).to_have_text(FAILURES_FIRST)
    await page.click("#causes >> text=HTTP 500")
    await expect(titles(page)).to_have_text(["norway"])

    await page.click("[data-facet=cause]")
    await expect(page.locator("[data-facet=cause]")).to_be_hidden()
    await page.fill("#search", "SYDNEY")
    await page.press("#search", "Enter")
    await expect(page.get_by_text("No case matches.")).to_be_visible()
    await page.click("[data-verdict='']")
    await expect(titles(page)).to_have_text(["australia"])


async def test_the_keyboard_is_enough(project, agent, address_of, page):
    run(project, agent)
    await page.goto(address_of())

    async def press(key, heading):
        await page.keyboard.press(key)
        await expect(page.locator("h1:visible")).to_have_text(heading)
        await page.wait_for_load_state()

    for key in "jjjk":
        await page.keyboard.press(key)
    await press("Enter", "Failed australia")
    await expect(page.locator("[data-key=j]:visible")).to_have_count(1)
    await press("j", "Failed turkey")
    await expect(page.locator("[data-key=k]:visible")).to_have_count(1)
    await press("k", "Failed australia")
    await expect(page.locator("[data-key=u]:visible")).to_have_count(1)
    await press("u", "Not fully checked")
    await page.keyboard.press("/")
    await page.keyboard.type("jap")
    await page.keyboard.press("Enter")
    await expect(titles(page)).to_have_text(["japan"])


async def test_a_laptop_shows_ten_cases_and_a_phone_needs_no_sideways_scrolling(project, agent, address_of, page):
    long = "word " * 200 + "x" * 300
    listed = [asks(f"case-{number}-{'n' * 80}", long, f"yes {long}", f"no {long}", ["t" * 90]) for number in range(30)]
    run(project, agent, listed, "--sample", 25, "--label", "l" * 70)
    await page.goto(address_of())
    for label in ("Expected", "Actual"):
        await expect(page.locator(f"#cases [data-label={label}]").nth(9)).to_be_in_viewport(ratio=1)
    await expect(page.locator(".notice:visible")).to_contain_text("--sample 25")

    await page.set_viewport_size(PHONE)
    assert not await overflows(page)
    await titles(page).first.click()
    await expect(page.locator(".diff:visible")).to_be_visible()
    assert not await overflows(page)


async def test_light_and_dark_follow_the_system(project, agent, address_of, page):
    run(project, agent, CAPITALS[:1])
    await page.goto(address_of())
    brightness = """() => ["color", "backgroundColor"].map((name) =>
        getComputedStyle(document.body)[name].match(/\\d+/g).reduce((sum, part) => sum + Number(part), 0) / 3)"""
    text, background = await page.evaluate(brightness)
    assert text < 50 < 200 < background
    await page.emulate_media(color_scheme="dark")
    text, background = await page.evaluate(brightness)
    assert background < 50 < 200 < text


async def test_a_stopped_run_never_reads_as_a_pass(project, agent, address_of, page):
    listed = [CAPITALS[0], *(asks(f"denied-{number}", "Hello", "Hi", 401) for number in range(40))]
    assert run(project, agent, listed, "--concurrency", 1)["status"] == "failed"
    await page.goto(address_of())

    await expect(page.locator("h1:visible")).to_have_text("Stopped")
    await expect(page.locator(".figures:visible")).to_have_count(0)
    await expect(page.locator(".command:visible")).to_contain_text("vigilo run retry")
    await page.click("[data-verdict=unfinished]")
    await expect(titles(page).first).not_to_have_text("denied-0")
    await titles(page).last.click()
    await expect(page.locator("h1:visible")).to_have_text("Unfinished denied-39")


async def test_a_report_reads_without_scripts(project, agent, browser):
    run(project, agent)
    async with await browser.new_page(java_script_enabled=False) as page:
        await page.goto(report_address(project))
        await page.click("#cases >> text=turkey")
        await expect(page.locator("h1:visible")).to_have_text("Failed turkey")
        await page.click("a:visible >> text=All cases")
        await expect(titles(page)).to_have_count(5)


async def test_passes_that_hide_an_evaluator_error_can_be_found(project, serve, agent, address_of, page):
    def judge(received):
        return {"reason": "Fine.", "choice": "maybe" if "Tokyo" in str(received.body) else "pass"}

    config = {"judge": {"provider": "local", "name": "judge", "http": {"url": serve(judge).url}}, "rubric": "Polite?"}
    optional = {"ref": "core/llm-judge:1.0.0", "dimension": "tone", "required": False, "config": config}
    run(project, agent, [CAPITALS[0], CAPITALS[4]], evaluators=[EXACT_MATCH, optional])
    await page.goto(address_of())
    await page.click("text=Show the cases with an evaluator error")

    await expect(titles(page)).to_have_text(["japan"])
    await expect(page.locator("#cases tr.passed:visible")).to_contain_text("1 evaluator error")


async def test_a_report_opened_at_a_case_that_it_lacks_shows_the_run(project, agent, page):
    run(project, agent)
    await page.goto(f"{report_address(project)}#case-999")
    await expect(page.locator(".count:visible")).to_have_text("5 cases")
