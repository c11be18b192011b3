"""Two runs side by side."""

import re

import pytest
from playwright.async_api import expect

from tests.helpers.browser import IN_BROWSER, PHONE, overflows, titles
from tests.helpers.project import EXACT_MATCH, cases, profile
from tests.viewer.runs import CAPITALS, asks, run, weaken

pytestmark = IN_BROWSER

ANSWERED = [each for each in CAPITALS if each["id"] != "norway"]
STRICT = {"min_pass_rate": 0, "baseline": {"require": "no_newly_failing"}}
WORSE = ("--set", "agent.model=worse")


async def test_newly_failing_cases_come_first_with_both_replies(project, agent, address_of, page):
    run(project, agent, ANSWERED, "--label", "main")
    run(project, agent, ANSWERED, "--baseline", "main", *WORSE, gate=STRICT)
    await page.goto(address_of())
    await page.keyboard.press("c")

    await expect(page.locator("h1:visible")).to_have_text("Regression")
    rows = page.locator("#pairs tbody tr")
    await expect(rows).to_contain_text(["Newly failing", "Newly passing"])
    await expect(rows.first.locator("td")).to_contain_text(["france", "Capital of France?", "Paris", "Paris", "Lyon"])
    await page.set_viewport_size(PHONE)
    assert not await overflows(page)
    await titles(page).first.click()
    await expect(page.locator("h1:visible")).to_have_text("Failed france")


@pytest.mark.parametrize("options", [(), ("--fail-fast", "--concurrency", 1)])
async def test_a_rescored_baseline_shows_the_comparison_that_the_gate_judged(project, agent, address_of, page, options):
    many = [asks(f"case-{number}", f"Say {number}", "yes", "yes", worse="no") for number in range(5)]
    run(project, agent, many, "--label", "main")
    options += ("--baseline", "main", "--rescore-baseline", *WORSE)
    run(project, agent, many, *options, gate=STRICT, checks=[{"not_contains": "secret"}])
    await page.goto(address_of())
    await page.keyboard.press("c")

    await expect(page.locator("h1:visible")).to_have_text("Regression")
    await expect(page.locator("#pairs tbody tr").first).to_contain_text("Newly failing")


async def test_any_two_runs_can_be_chosen_and_every_pair_is_listed(project, database_url, agent, viewer, page):
    many = [asks(f"case-{number}", f"Say {number}", "yes", "yes", worse="no") for number in range(230)]
    first = run(project, agent, [*ANSWERED, *many, asks("dropped", "Hi", "yes", "no")])
    second = run(project, agent, [*ANSWERED, *many], *WORSE)
    await page.goto(viewer)
    await page.click("#runs a >> text=Compare")

    kinds = ["All 234", "Newly failing 231", "Newly passing 1", "Still failing 1", "Still passing 1"]
    await expect(page.locator(".toolbar a")).to_have_text(kinds)
    await expect(page.locator("#unpaired")).to_contain_text(re.compile("1 missing from this run.*dropped", re.DOTALL))
    for following in ("case-99", "case-199"):
        await page.click("text=Next page")
        await expect(titles(page).first).to_have_text(following)
    await expect(titles(page).last).to_have_text("japan")

    await page.select_option("[name=base]", second["run_id"])
    await page.select_option("[name=run]", first["run_id"])
    await page.click("button")
    await expect(page.locator("#statement")).to_contain_text("better than the baseline")
    await page.click(".toolbar >> text=Newly failing")
    await expect(titles(page)).to_have_text(["turkey"])
    await page.click("[data-label=Baseline] a")
    await page.wait_for_url(f"**/runs/{second['run_id']}/cases/2?base=*")


async def test_a_baseline_from_a_file_is_shown_from_what_the_run_kept(project, agent, viewer, page):
    run(project, agent, ANSWERED, "--label", "main")
    project.export("main.jsonl")
    assert project.vigilo("run", "delete", "main").code == 0
    run(project, agent, ANSWERED, "--baseline", "main.jsonl", *WORSE, gate=STRICT)
    await page.goto(f"{viewer}/runs/latest")
    await page.click("text=See the two side by side")

    await expect(titles(page)).to_have_text(["france", "turkey"])
    await expect(page.locator("[data-label=Baseline]")).to_contain_text(["Paris", "Istanbul"])


async def test_runs_that_cannot_be_compared_say_why(project, agent, viewer, page):
    run(project, agent, ANSWERED, "--label", "once")
    run(project, agent, ANSWERED, "--label", "twice", "--trials", 2)
    run(project, agent, ANSWERED, "--label", "few", "--tag", "asia")
    for query, heading in {
        "run=once": "No run before",
        "base=once&run=once": "Both names mean",
        "base=once&run=twice": "1 trial a case",
        "base=once&run=few": "Not fully checked",
    }.items():
        await page.goto(f"{viewer}/compare?{query}")
        await expect(page.locator("h1")).to_contain_text(heading)
    await expect(page.locator(".notice:visible")).to_contain_text("--tag asia")


async def test_the_report_of_a_comparison_opens_on_it(project, agent, page):
    run(project, agent, ANSWERED, "--label", "main")
    run(project, agent, ANSWERED, "--baseline", "none", *WORSE, gate=STRICT)
    assert project.vigilo("run", "compare", "main", "latest", "--html", "change.html").code == 1
    await page.goto((project.folder / "change.html").as_uri())

    await expect(page.locator("h1:visible")).to_have_text("Regression")
    await expect(page.locator("#pairs .opens:visible")).to_have_text(["france", "turkey"])


async def test_a_run_marks_what_changed_and_a_case_has_the_baselines_reply(project, agent, address_of, page):
    run(project, agent, ANSWERED, "--label", "main")
    run(project, agent, ANSWERED, "--baseline", "main", *WORSE, gate=STRICT)
    await page.goto(address_of())

    names = page.locator("#cases td:first-child .muted")
    await expect(names).to_have_text(["Newly failing", "oceania", "Newly passing", "asia"])
    await titles(page).first.click()
    await expect(page.locator(".badge:visible")).to_have_text("Newly failing")
    await expect(page.locator(".before .prose:visible")).to_have_text("Paris")


async def test_no_regression_is_not_taken_for_a_pass(project, agent, address_of, page):
    gate = {"baseline": STRICT["baseline"]}
    run(project, agent, ANSWERED, "--label", "main")
    assert run(project, agent, ANSWERED, "--baseline", "main", gate=gate)["exit_code"] == 1
    await page.goto(address_of())
    await page.click("text=See the two side by side")

    await expect(page.locator("h1:visible")).to_have_text("No regression found")
    await expect(page.locator("#own-gate:visible")).to_have_text("The run did not pass its own gate.")


async def test_a_comparison_that_was_not_made_does_not_read_as_no_change(project, agent, address_of, page):
    run(project, agent, CAPITALS, "--label", "main")
    assert run(project, agent, CAPITALS, "--baseline", "main")["status"] != "completed"
    await page.goto(address_of())
    await page.keyboard.press("c")

    await expect(page.locator("#pair-list")).to_have_text("No case was compared against main.")


async def test_changes_to_the_profile_are_listed_without_credentials(project, agent, viewer, page):
    for model in ("good", "worse"):
        http = {"url": agent, "headers": {"X-Api-Key": f"the-key-of-{model}"}}
        project.write(profile(agent, agent={"model": model, "http": http}), cases(1, metadata={"reply": "no"}))
        assert project.test().code == 1
    await page.goto(f"{viewer}/compare")

    await expect(page.locator("#settings li")).to_have_text(["agent.modelgood → worse"])
    assert "the-key-of" not in await page.content()


async def test_an_edited_prompt_and_an_added_evaluator_show_as_just_that(project, agent, address_of, page):
    rules = "Answer every question about the shop, and keep to its rules. " * 20
    polite = {"ref": "core/contains:1.0.0", "dimension": "tone", "config": {"values": ["a"]}}
    for label, word, evaluators in (("main", "Always", [EXACT_MATCH]), ("new", "Never", [polite, EXACT_MATCH])):
        options = ("--label", label, *(("--baseline", "main") if label == "new" else ()))
        config = {"system_prompt": f"{rules}{word} offer a refund. {rules}"}
        run(project, agent, ANSWERED, *options, evaluators=evaluators, agent={"config": config})
    await page.goto(address_of())
    await page.keyboard.press("c")

    prompt, evaluator = (page.locator("#settings li", has_text=key) for key in ("system_prompt", "evaluators"))
    await expect(prompt.locator("del, ins")).to_have_text(["Always", "Never"])
    await expect(prompt).to_contain_text("offer a refund")
    await expect(evaluator.locator("del, ins")).to_contain_text(["core/contains"])
    await expect(evaluator).to_contain_text("added: ")
    await expect(evaluator).not_to_contain_text("exact-match")


async def test_cases_that_pass_fewer_trials_are_listed_with_their_counts(project, serve, address_of, page):
    weaken(project, serve)
    await page.goto(address_of())
    await page.keyboard.press("c")

    await expect(page.locator("h1:visible")).to_have_text("Regression")
    await expect(page.locator("#pairs td:first-child .toned")).to_have_text(["Passes less"] * 15)
    row = page.locator("#pairs tbody tr").first
    await expect(row.locator(".trials")).to_have_text(["3/3", "1/3"])
    await expect(row.locator(".marked .clamp")).to_have_text(["100", "99"])
    count, reply = [await row.locator(f"[data-label=Baseline] {part}").bounding_box() for part in (".trials", ".clamp")]
    assert count["x"] + count["width"] < reply["x"]
    await titles(page).first.click()
    await expect(page.locator(".title .badge:visible")).to_have_text("Passes less: 3/3 → 1/3")
    await expect(page.locator(".reply .prose:visible")).to_have_text("99")


async def test_two_runs_can_be_swapped(project, agent, viewer, page):
    run(project, agent, ANSWERED[:1], "--label", "main")
    run(project, agent, ANSWERED[:1], "--label", "new", *WORSE)
    await page.goto(f"{viewer}/compare")
    await expect(page.locator("#pairs tbody")).to_contain_text("Newly failing")
    await page.keyboard.press("s")

    await expect(page.locator("#pairs tbody")).to_contain_text("Newly passing")
    await expect(page.locator("option:checked")).to_contain_text(["new", "main"])
