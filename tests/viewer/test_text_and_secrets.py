"""Users' text stays text, and what is redacted or secret stays out, in the viewer and in the HTML report."""

from aiohttp import web
from playwright.async_api import expect

from tests.helpers.browser import IN_BROWSER, titles
from tests.viewer.runs import CAPITALS, asks, run

pytestmark = IN_BROWSER

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)> ]]> [/x] | {{ 7*7 }} &amp; \"'><u>"
CONTROLS, CONTROLS_SHOWN = "\x00\x01\x1b[31m\u202e", "␀␁␛[31m\\u202e"


async def is_inert(page):
    return await page.locator("img, u").count() == 0 and await page.locator("script").count() == 1


async def test_text_stays_text(project, database_url, agent, address_of, page):
    text = MARKUP + CONTROLS
    listed = [asks(MARKUP, {MARKUP: text}, f"a {text}", f"b {text}", [MARKUP], good=f"a {text}"), CAPITALS[0]]
    run(project, agent, listed, "--label", "good", "--set", "agent.model=good")
    named = {"agent": {"name": MARKUP, "model": "bad"}, "profile_id": MARKUP}
    run(project, agent, listed, "--label", MARKUP, "--baseline", "good", **named)
    await page.goto(address_of())

    assert MARKUP in await page.title()
    await expect(page.locator("#cases [data-label=Input]").first).to_have_text(MARKUP + CONTROLS_SHOWN)
    assert await is_inert(page)
    await page.click("#tags a >> nth=0")
    await expect(titles(page)).to_have_count(1)
    await page.fill("#search", MARKUP)
    await page.press("#search", "Enter")
    await page.wait_for_url("**/*search=*")
    await expect(page.locator("#search")).to_have_value(MARKUP)
    await expect(titles(page)).to_have_count(1)
    assert await is_inert(page)

    await titles(page).click()
    await expect(page.locator(".reply .prose:visible")).to_have_text(f"b {MARKUP}{CONTROLS_SHOWN}")
    await expect(page.locator(".against .expected:visible")).to_have_text(f"a {MARKUP}{CONTROLS_SHOWN}")
    assert await is_inert(page)
    await page.go_back()
    await page.click("text=See the two side by side")
    await expect(page.locator("#pairs [data-label=Baseline]").first).to_contain_text("a <script>alert(1)</script>")
    assert await is_inert(page)


async def test_the_policy_stops_a_script_that_is_not_the_pages_own(project, agent, address_of, page):
    run(project, agent, CAPITALS[:1])
    await page.goto(address_of())
    async with page.expect_console_message():
        await page.evaluate(
            "document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = true'}))"
        )
    assert await page.evaluate("window.ran") is None
    assert "Content Security Policy" in page.complaints.pop()


async def everything_shown(page, address, count):
    await page.goto(address)
    shown = [await page.content()]
    for index in range(count):
        await page.goto(address)
        await titles(page).nth(index).click()
        await expect(page.locator(".steps:visible")).to_be_visible()
        shown.append(await page.content())
    return "".join(shown)


async def test_redacted_fields_say_so(project, agent, address_of, page):
    run(project, agent, CAPITALS[1:3], persistence={"mode": "summary", "persist_evaluator_evidence": False})
    address = address_of()
    shown = await everything_shown(page, address, 2)

    for hidden in ("Capital of", "Canberra", "Sydney", "Oslo", "oceania", "the backend is down"):
        assert hidden not in shown
    for part in (".input", ".reply"):
        await expect(page.locator(f"{part}:visible")).to_contain_text("Redacted by persistence.mode=summary")
    await expect(page.locator(".findings:visible")).to_contain_text("persistence.persist_evaluator_evidence=false")
    await page.goto(address)
    await expect(page.locator("#cases [data-label=Input]")).to_contain_text(["redacted", "redacted"])


async def test_no_credential_is_shown(project, serve, address_of, page, monkeypatch):
    def echo_headers(received):
        said = f"{received.headers['Authorization']} and {received.headers['X-Api-Key']}"
        return web.Response(text=said, status=401 if "Norway" in received.body["input"] else 200)

    monkeypatch.setenv("AGENT_KEY", "key-from-the-environment")
    url = serve(echo_headers).url
    headers = {"Authorization": "Bearer ${AGENT_KEY}", "X-Api-Key": "key-in-the-profile"}
    called = {"provider": "local", "name": "mock", "http": {"url": url, "headers": headers}}
    judge = {**called, "http": {"url": serve(lambda _: {"reason": "Rude.", "choice": "fail"}).url, "headers": headers}}
    judged = {"ref": "core/llm-judge:1.0.0", "dimension": "tone", "config": {"judge": judge, "rubric": "Polite?"}}
    run(project, url, CAPITALS[1:3], agent=called, evaluators=[judged])
    shown = await everything_shown(page, address_of(), 2)

    assert "HTTP 401" in shown
    assert "Rude." in shown
    assert "key-from-the-environment" not in shown
    assert "key-in-the-profile" not in shown


async def test_markup_in_a_name_stays_text_in_vigilos_own_sentences(project, agent, address_of, page):
    run(project, agent, CAPITALS[1:2], gate={"rules": [{"id": "`<u>a</u>`<u>", "min_pass_rate": 1}]})
    await page.goto(address_of())
    await expect(page.locator("#headline")).to_contain_text("<u>a</u><u>")
    assert await is_inert(page)
