"""The main pages in Firefox, since every other test sees them in Chromium."""

import asyncio
import json
import threading

from selenium.webdriver import Keys

from tests.helpers.browser import report_address, start_viewer
from tests.helpers.firefox import browser, firefox_log, tab
from tests.helpers.project import profile
from tests.helpers.reviews import answers, recorded_run
from tests.viewer.runs import CAPITALS, FAILURES_FIRST, FILES, run, scripted

__all__ = ["browser", "firefox_log", "tab"]

ANSWERED = [each for each in CAPITALS if each["id"] != "norway"]
STRICT = {"min_pass_rate": 0, "baseline": {"require": "no_newly_failing"}}


def expect_cases(tab, names):
    tab.expect("table a", names, among="|".join(FAILURES_FIRST))


def expect_heading(tab, words):
    tab.expect("h1", [f".*{words}.*"])


def expect_row(tab, name, pattern):
    tab.expect("tr", [f".*{pattern}.*"], among=rf".*\b{name}\b.*")


def test_a_run_is_narrowed_and_its_cases_are_read_by_keyboard(project, agent, address_of, tab):
    run(project, agent)
    tab.browser.get(address_of())
    expect_cases(tab, FAILURES_FIRST)

    tab.follow("europe")
    expect_cases(tab, ["norway", "turkey", "france"])
    tab.follow("turkey")
    expect_heading(tab, "turkey")
    tab.expect("body", ["(?=.*Capital of Turkey)(?=.*Ankara)(?=.*Istanbul).*"])
    # Without the filter, australia would come before turkey.
    for key, name in (("j", "france"), ("k", "turkey"), ("k", "norway")):
        tab.press(key)
        expect_heading(tab, name)
    tab.press("u")
    expect_cases(tab, ["norway", "turkey", "france"])
    tab.expect(":focus", ["norway"])
    tab.press("j")
    tab.expect(":focus", ["turkey"])

    # Firefox has a search of its own on this key.
    tab.press("/")
    tab.expect("input:focus", [""])
    tab.press("NOT the expected", Keys.ENTER)
    expect_cases(tab, ["turkey"])


def test_a_reports_filters_live_in_its_address(project, agent, tab):
    run(project, agent)
    tab.browser.get(f"{report_address(project)}#?tag=asia")
    expect_cases(tab, ["turkey", "japan"])

    tab.follow(r"Failed[ \d]*")
    expect_cases(tab, ["turkey"])
    tab.browser.refresh()
    expect_cases(tab, ["turkey"])
    tab.browser.back()
    expect_cases(tab, ["turkey", "japan"])


def test_the_list_of_runs_leads_to_a_comparison(project, agent, viewer, tab):
    run(project, agent, ANSWERED, "--label", "main")
    run(project, agent, ANSWERED, "--label", "change", "--baseline", "main", "--set", "agent.model=worse", gate=STRICT)
    tab.browser.get(viewer)
    tab.expect("table a", ["change", "main"], among="main|change")
    tab.follow("change")
    expect_heading(tab, "Failed")

    tab.press("c")
    expect_heading(tab, "Regression")
    expect_cases(tab, ["france", "turkey", "australia", "japan"])
    expect_row(tab, "france", "Newly failing.*Paris.*Lyon")


def test_a_run_is_followed_to_its_gate_without_a_reload(project, serve, viewer, tab):
    released = threading.Event()

    async def held(received):
        while not released.is_set():  # noqa: ASYNC110 (set by another thread)
            await asyncio.sleep(0.02)
        return scripted(received)

    project.write(profile(serve(held).url))
    project.save("cases.jsonl", json.dumps(CAPITALS[0]) + "\n")
    tab.browser.get(viewer)
    expect_heading(tab, "No runs yet")
    project.start("run", "test", *FILES, "--label", "nightly")
    expect_row(tab, "nightly", "Running")
    tab.follow("nightly")
    expect_heading(tab, "Running")

    tab.browser.execute_script("document.isSamePage = true")
    released.set()
    expect_heading(tab, "Passed")
    expect_row(tab, "france", "Paris.*Paris")
    assert tab.browser.execute_script("return document.isSamePage")


def test_cases_are_labelled_by_keyboard(project, tab):
    recorded_run(project, answers(2))
    tab.browser.get(f"{start_viewer(project, '--review')[1]}/runs/latest/review")
    tab.expect("input:focus", [""])
    tab.press("Ann", Keys.ENTER)

    for number, key in enumerate("pf", 1):
        expect_heading(tab, f"Case {number} of 2")
        tab.press(key)

    tab.expect("#corrected", [".*50% exactly.*"])
