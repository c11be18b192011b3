"""Labelling in the browser."""

import asyncio
import re

import aiohttp
import pytest
from playwright.async_api import expect

from tests.helpers.browser import IN_BROWSER, PHONE, overflows, start_viewer
from tests.helpers.checks import calling
from tests.helpers.reviews import answers, give_labels, recorded_run, sample, shown, stored_labels

pytestmark = IN_BROWSER


@pytest.fixture
def reviewing(project):
    return start_viewer(project, "--review")[1]


async def begin(page, address, name, size=None):
    await page.goto(address)
    await page.get_by_role("link", name="Review").click()
    await page.get_by_label("Your name").fill(name)
    if size:
        await page.get_by_label("How many cases").fill(str(size))
    await page.keyboard.press("Enter")


async def on_case(page, number):
    """Waits until the page takes keys, and gives the number in its question."""
    await expect(page.locator("h1")).to_contain_text(f"Case {number} of")
    await page.wait_for_load_state()
    return int(re.search(r"Question (\d+)", await page.locator(".input").inner_text())[1])


async def test_thirty_cases_are_labelled_by_keyboard_and_the_judge_is_found_out(project, database_url, reviewing, page):
    recorded_run(project, answers(90, failing=range(30)))
    await begin(page, reviewing, "Ann")

    seen = []
    for number in range(1, 31):
        seen.append(await on_case(page, number))
        await page.keyboard.press("f" if seen[-1] < 60 else "p")

    wrong = [f"q{n}" for n in sorted(seen) if 30 <= n < 60]
    await expect(page.locator("#agreement")).to_contain_text(f"agree with {30 - len(wrong)} of 30 verdicts")
    await expect(page.locator("#wrong-passes li > a")).to_have_text(wrong)
    assert [f"q{n}" for n in seen] == [row["case"] for row in sample(project, 30)]
    corrected = f"{100 * shown(project)['corrected_pass_rate']:.1f}".removesuffix(".0") + "%"
    await expect(page.locator("#corrected")).to_contain_text(corrected)

    await page.goto(f"{reviewing}/runs/latest")
    await expect(page.locator(".figures")).to_contain_text(corrected)
    await page.go_back()
    await page.get_by_role("button", name="Label more cases").click()
    await expect(page.locator("h1")).to_have_text("Case 31 of 60")


async def test_nothing_tells_the_verdict_before_the_label(project, reviewing, page):
    async def seen_before_labelling(check):
        cases = [{"id": "a", "input": "Question 1", "reply": calling(("delete", {"all": True}))}]
        run = recorded_run(project, cases, "--label", "same", checks=[check])
        await page.goto(f"{reviewing}/runs/latest/review")
        await page.get_by_label("Your name").fill("Ann")
        await page.keyboard.press("Enter")
        await on_case(page, 1)
        await page.locator(".expected").evaluate("card => card.remove()")
        return (await page.content()).replace(run["run_id"], "RUN")

    of_a_pass = await seen_before_labelling({"calls": "delete"})
    of_a_failure = await seen_before_labelling({"not_calls": "delete"})

    assert of_a_pass == of_a_failure
    await expect(page.locator(".reply")).to_contain_text("delete")
    await page.keyboard.press("p")
    await expect(page.get_by_role("status")).to_have_text("You passed a. Vigilo failed it.")


async def test_a_reviewer_can_skip_undo_stop_and_come_back(project, page):
    recorded_run(project, answers(10))
    viewer, address = start_viewer(project, "--review")
    await begin(page, address, "Zoë O’Neil; ש", size=3)
    first = await on_case(page, 1)
    await page.keyboard.press("s")
    second = await on_case(page, 2)
    await page.keyboard.press("p")
    await on_case(page, 3)

    await page.keyboard.press("z")
    assert (await on_case(page, 2), stored_labels(project)) == (second, {})
    await page.keyboard.type("n<b>pfz</b>\nagain")
    await page.keyboard.press("Escape")
    await page.keyboard.press("f")
    await on_case(page, 3)
    viewer.kill()

    assert stored_labels(project) == {f"q{second}": [("fail", "Zoë O’Neil; ש", "<b>pfz</b>\nagain")]}
    await page.goto(f"{start_viewer(project, '--review')[1]}/runs/latest/review")
    await page.get_by_role("button", name="Continue").click()
    assert await on_case(page, 1) == first
    await page.keyboard.press("s")
    await on_case(page, 3)
    await page.keyboard.press("p")
    await expect(page.locator("#wrong-passes .prose")).to_have_text("<b>pfz</b>\nagain")
    await expect(page.locator("#corrected")).to_have_count(0)
    await page.get_by_role("link", name="Label the 1 left").click()
    assert await on_case(page, 1) == first


async def test_a_note_that_is_simply_typed_labels_nothing(project, reviewing, page):
    recorded_run(project, answers(5))
    await begin(page, reviewing, "Ann")
    first = await on_case(page, 1)

    await page.keyboard.type("just off topic")
    await page.get_by_role("button", name="Fail").click()

    await on_case(page, 2)
    assert stored_labels(project) == {f"q{first}": [("fail", "Ann", "just off topic")]}


async def test_a_key_that_is_held_down_labels_one_case(project, reviewing, page):
    recorded_run(project, answers(5))
    await begin(page, reviewing, "Ann")
    await on_case(page, 1)

    await page.keyboard.down("p")
    second = await on_case(page, 2)
    await page.keyboard.down("p")
    await page.keyboard.press("f")

    await on_case(page, 3)
    assert stored_labels(project)[f"q{second}"] == [("fail", "Ann", None)]


async def test_on_a_phone_the_buttons_keep_their_place_however_long_the_reply(project, reviewing, page):
    recorded_run(project, [each | {"reply": "word " * 3000 * n + "x" * 300} for n, each in enumerate(answers(2))])
    await page.set_viewport_size(PHONE)
    await begin(page, reviewing, "Ann")

    places = []
    for number in (1, 2):
        await on_case(page, number)
        assert not await overflows(page)
        places.append(box := await page.get_by_role("button", name="Fail").bounding_box())
        assert box["height"] >= 44
        await page.mouse.click(box["x"] + 20, box["y"] + 20)

    await expect(page.locator("#corrected")).to_contain_text("0% exactly")
    assert not await overflows(page)
    assert places[0] == pytest.approx(places[1], abs=1)


async def test_two_reviewers_at_once_lose_nothing(project, database_url, reviewing, page, browser):
    recorded_run(project, answers(8))
    sample(project, 6)

    async def review(tab, name, key):
        await begin(tab, reviewing, name)
        for number in range(1, 7):
            await on_case(tab, number)
            await tab.keyboard.press(key)
        await expect(tab.locator("#agreement")).to_be_visible()

    async with await browser.new_page() as other:
        await asyncio.gather(review(page, "Ann", "p"), review(other, "Bo", "f"))

    assert [sorted(each) for each in stored_labels(project).values()] == [
        [("fail", "Bo", None), ("pass", "Ann", None)]
    ] * 6
    await page.reload()
    await expect(page.locator("#disputed li > a")).to_have_count(6)
    await page.keyboard.press("z")
    await on_case(page, 6)
    assert sorted(map(len, stored_labels(project).values())) == [1, 2, 2, 2, 2, 2]


async def test_any_case_is_labelled_from_its_page_and_keeps_its_list(project, reviewing, page):
    recorded_run(project, answers(4, failing=[1, 3]))
    await page.goto(f"{reviewing}/runs/latest?verdict=failed")
    await page.get_by_role("link", name="q1").click()
    await expect(page.locator("h1")).to_contain_text("q1")
    listed_at = page.url

    await page.get_by_label("Your name").fill("Ann")
    await page.keyboard.press("Enter")
    await page.get_by_label("Note").fill("A fair guess")
    await page.get_by_role("button", name="Pass").click()

    await expect(page.locator("#labels li")).to_contain_text("Pass by Ann A fair guess", use_inner_text=True)
    assert (page.url, stored_labels(project)) == (f"{listed_at}#labels", {"q1": [("pass", "Ann", "A fair guess")]})
    exported = project.export("run.jsonl")
    await page.get_by_role("button", name="Undo").click()
    await expect(page.locator("#labels li")).to_have_count(0)
    assert (project.vigilo("run", "rescore", exported).code, stored_labels(project)) == (1, {})


async def test_labels_are_shown_without_the_flag_and_in_the_report(project, address_of, page):
    recorded_run(project, answers(2))
    give_labels(project, {"q0": "fail", "q1": "pass"}, note="<img src=x> no", reviewer="<i>Ann")
    await page.goto(address_of())

    await expect(page.locator(".figures")).to_contain_text("50%corrected by labels")
    await page.get_by_role("link", name="q0").click()
    await expect(page.locator(".labels:visible li")).to_contain_text("by <i>Ann <img src=x> no", use_inner_text=True)
    await expect(page.locator(".title:visible .badge")).to_have_text("A reviewer failed it")
    await expect(page.get_by_role("button", name="Pass")).to_have_count(0)


async def posted(address, path="cases/0/label", headers=None, **fields):
    form = {"reviewer": "Ann", "label": "pass", "size": "5"} | fields
    async with aiohttp.ClientSession() as client:
        sent = {"Origin": address} if headers is None else headers
        async with client.post(
            f"{address}/runs/latest/{path}", data=form, headers=sent, allow_redirects=False
        ) as reply:
            return reply.status


async def test_without_the_flag_the_viewer_changes_nothing(project, viewer, page):
    recorded_run(project, answers(3))
    before = project.executions()

    assert [await posted(viewer), await posted(viewer, "review")] == [405, 405]
    await page.goto(f"{viewer}/runs/latest/review")
    await expect(page.locator(".command")).to_have_text("vigilo view --review")
    assert project.executions() == before


async def test_only_the_viewers_own_pages_may_write(project, reviewing, serve, page):
    recorded_run(project, answers(3))
    before, host = project.executions(), reviewing.removeprefix("http://")
    fields = '<input name="reviewer" value="Eve"><button name="label" value="pass">Win</button>'
    form = f'<form method="post" action="{reviewing}/runs/latest/cases/0/label">{fields}</form>'

    await page.goto(serve(lambda _: aiohttp.web.Response(text=form, content_type="text/html")).url)
    await page.get_by_role("button").click()
    await expect(page.locator("h1")).to_contain_text("its own pages")
    rebound = {"Host": "other.example", "Origin": "http://other.example"}
    for headers in ({}, {"Origin": "null"}, {"Origin": f"https://{host}.other.example"}, rebound):
        assert [await posted(reviewing, path, headers) for path in ("cases/0/label", "review")] == [403, 403]

    assert project.executions() == before
    assert (await posted(reviewing), list(stored_labels(project))) == (303, ["q0"])


async def test_a_bad_form_stores_nothing(project, reviewing):
    recorded_run(project, [*answers(1), {"input": "Hi", "expected": "x", "reply": {"error": {"message": "Down"}}}])
    bad = [{"label": "maybe"}, {"label": ""}, {"reviewer": " "}, {"reviewer": "x" * 101}, {"note": "x" * 10_001}]

    assert [await posted(reviewing, **fields) for fields in bad] == [400] * 5
    assert [await posted(reviewing, f"cases/{position}/label") for position in (1, 2)] == [400, 404]
    assert await posted(reviewing, "review", size="many") == 400
    assert stored_labels(project) == {}
