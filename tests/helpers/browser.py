"""Real Chromium, and the real viewer for it to visit."""

import re
import subprocess

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.helpers.programs import program

DESKTOP = {"width": 1440, "height": 900}
PHONE = {"width": 360, "height": 740}

# The longest wait takes about two seconds on an idle machine, and a condition that holds ends it at once.
PATIENCE_MS = 30_000
expect.set_options(timeout=PATIENCE_MS)


# Chromium is started once, so every test that uses it must run on the same loop: set `pytestmark` to this.
IN_BROWSER = pytest.mark.asyncio(loop_scope="session")


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def browser():
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=program("chromium-headless-shell")) as chromium,
    ):
        yield chromium


@pytest_asyncio.fixture(loop_scope="session")
async def page(browser):
    """A test fails if a script throws, opens a dialog or breaks the page's policy, or if anything leaves loopback."""
    complaints = []

    def check_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "file:", "data:")):
            complaints.append(f"requested {request.url}")

    def check_message(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            complaints.append(message.text)

    async with await browser.new_page(viewport=DESKTOP) as tab:
        tab.set_default_timeout(PATIENCE_MS)
        tab.on("pageerror", lambda error: complaints.append(str(error)))
        tab.on("dialog", lambda dialog: complaints.append(f"opened a dialog: {dialog.message}"))
        tab.on("request", check_request)
        tab.on("console", check_message)
        tab.complaints = complaints
        yield tab
    assert complaints == []


def start_viewer(project, *flags, **options):
    """The process, and its address without the last slash."""
    process = project.start("view", "--port", 0, *flags, stderr=subprocess.STDOUT, **options)
    announced = process.stdout.readline()
    address = re.search(r"http://127\.0\.0\.1:\d+", announced)
    assert address, announced
    return process, address[0]


@pytest.fixture
def viewer(project):
    return start_viewer(project)[1]


@pytest.fixture(params=["viewer", "file"])
def address_of(request, project):
    """Gives the address of a run, in the viewer and then as an HTML report, for what must hold of both."""

    def in_viewer(run="latest"):
        return f"{request.getfixturevalue('viewer')}/runs/{run}"

    return in_viewer if request.param == "viewer" else lambda run="latest": report_address(project, run)


def report_address(project, run="latest"):
    written = project.vigilo("run", "report", run, "--html", "report.html")
    assert written.code == 0, written.err
    return (project.folder / "report.html").as_uri()


def titles(page):
    """Of the rows on show."""
    return page.locator(".listing .opens:visible")


async def follow(page, key, heading):
    """Presses a key, and waits until the page that it leads to has this heading and can take another."""
    await page.keyboard.press(key)
    await expect(page.locator("h1:visible")).to_have_text(heading)
    await page.wait_for_load_state()


async def overflows(page):
    return await page.evaluate("document.documentElement.scrollWidth > innerWidth")
