"""The viewer on PostgreSQL, which orders rows, folds case and matches text in ways of its own."""

import re

import pytest
from playwright.async_api import expect

from tests.helpers.browser import IN_BROWSER
from tests.helpers.postgres import PASSWORD
from tests.helpers.project import Project
from tests.viewer.runs import asks, run

# Each case with `%` or `_` has a twin that a wildcard would match too.
SHOP = [
    asks("percent", "Is it 50% off?", "yes", "yes", ["größe"], worse="Leider nicht 🙁"),
    asks("no-percent", "Is it 50 euros off?", "yes", "no", ["größe"], worse="yes"),
    asks("underscore", "Where is order_7?", "sent", "lost", ["orders"]),
    asks("no-underscore", "Where is order 7?", "sent", "sent", ["orders"]),
    asks("cyrillic", "ПРИВЕТ, Zoë", "Здравствуйте", "До свидания", ["größe"]),
    asks("japanese", "Which shop?", "東京です", "東京です"),
]
NAMES = [each["id"] for each in SHOP]
STRICT = {"min_pass_rate": 0, "baseline": {"require": "no_newly_failing"}}


@pytest.fixture
def database_url(postgres):
    return postgres.new_store()


def links(page, names=NAMES):
    return page.get_by_role("table").get_by_role("link", name=re.compile(f"^({'|'.join(names)})$"))


def heading(page):
    return page.get_by_role("heading", level=1)


def row(page, name):
    return page.get_by_role("row").filter(has=page.get_by_role("link", name=name, exact=True))


async def search(page, typed):
    await page.get_by_role("searchbox").fill(typed)
    await page.keyboard.press("Enter")


def run_twice(project, agent):
    run(project, agent, SHOP, "--label", "main")
    run(project, agent, SHOP, "--label", "change", "--set", "agent.model=worse", "--baseline", "none", gate=STRICT)


@IN_BROWSER
async def test_runs_are_listed_by_profile_and_the_password_is_not_shown(project, database_url, agent, viewer, page):
    await page.goto(viewer)
    await expect(page.get_by_text(database_url.rpartition("/")[2])).to_be_visible()
    assert PASSWORD not in await page.content()

    run(project, agent, SHOP[:1], "--label", "first", profile_id="shop_ü")
    run(project, agent, SHOP, "--label", "second", profile_id="shop-ü")
    run(project, agent, SHOP, "--label", "third", profile_id="shop_ü")
    runs = links(page, ["first", "second", "third"])
    await expect(runs).to_have_text(["third", "second", "first"])
    await expect(row(page, "first")).to_contain_text("Passed")
    await expect(row(page, "third")).to_contain_text("3 of 6")
    await page.goto(f"{viewer}/?profile=shop_ü")
    await expect(runs).to_have_text(["third", "first"])


@IN_BROWSER
async def test_a_search_takes_what_is_typed_as_text(project, database_url, agent, viewer, page):
    run(project, agent, SHOP)
    await page.goto(f"{viewer}/runs/latest")
    # No two searches in a row find the same, so the page before cannot pass for the next.
    for typed, names in {
        "50% off": ["percent"],
        "ORDER_7": ["underscore"],
        "%": ["percent"],
        "_": ["underscore"],
        "привет, ZOË": ["cyrillic"],
        "東京": ["japanese"],
        "GRÖßE": ["no-percent", "cyrillic", "percent"],
    }.items():
        await search(page, typed)
        await expect(links(page)).to_have_text(names)


@IN_BROWSER
async def test_filters_and_a_search_add_up_and_lead_to_a_case(project, database_url, agent, viewer, page):
    run(project, agent, SHOP)
    await page.goto(f"{viewer}/runs/latest?verdict=failed")
    await expect(links(page)).to_have_text(["no-percent", "underscore", "cyrillic"])
    await page.goto(f"{viewer}/runs/latest?verdict=failed&tag=größe")
    await expect(links(page)).to_have_text(["no-percent", "cyrillic"])
    await search(page, "off?")
    await expect(links(page)).to_have_text(["no-percent"])

    await page.goto(f"{viewer}/runs/latest?verdict=failed&tag=größe")
    await links(page, ["no-percent"]).click()
    await expect(heading(page)).to_contain_text("no-percent")
    await page.wait_for_load_state()
    await page.keyboard.press("j")
    await expect(heading(page)).to_contain_text("cyrillic")
    for text in ("ПРИВЕТ, Zoë", "Здравствуйте", "До свидания"):
        await expect(page.get_by_text(text).filter(visible=True).first).to_be_visible()


@IN_BROWSER
async def test_two_runs_are_compared_with_both_replies(project, database_url, agent, viewer, page):
    run_twice(project, agent)
    await page.goto(f"{viewer}/compare?base=main&run=change")

    await expect(heading(page)).to_contain_text("Regression")
    await expect(links(page)).to_have_text(
        ["percent", "no-percent", "underscore", "cyrillic", "no-underscore", "japanese"]
    )
    await expect(row(page, "percent")).to_contain_text("Newly failing")
    await expect(row(page, "percent")).to_contain_text(re.compile("yes.*Leider nicht 🙁", re.DOTALL))
    await expect(row(page, "no-percent")).to_contain_text("Newly passing")


def test_the_command_compares_as_it_does_on_sqlite(project, database_url, agent, tmp_path_factory):
    comparisons = []
    for each in (project, Project(tmp_path_factory.mktemp("sqlite"))):
        run_twice(each, agent)
        outcome = each.vigilo("run", "compare", "main", "change", "--json")
        assert outcome.code == 1, outcome.err
        comparison = outcome.json["comparison"]
        assert comparison.pop("baseline_run_id") == each.status("main")["run_id"]
        comparisons.append(comparison)

    on_postgresql, on_sqlite = comparisons
    assert on_postgresql == on_sqlite
    assert [each["reply"] for each in on_postgresql["newly_failing"]] == ["Leider nicht 🙁"]
