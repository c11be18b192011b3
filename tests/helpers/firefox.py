"""Real Firefox, driven by Selenium, since Playwright sends commands that a released Firefox does not know."""

import os
import re
import socket
from contextlib import suppress

import pytest
from selenium.common import JavascriptException, StaleElementReferenceException, TimeoutException
from selenium.webdriver import ActionChains, Firefox, FirefoxOptions, FirefoxService
from selenium.webdriver.support.wait import WebDriverWait

from tests.helpers.browser import DESKTOP, PATIENCE_MS
from tests.helpers.programs import program

NO_BACKGROUND_TRAFFIC = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "browser.safebrowsing.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disablePrefetch": True,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
}


def dead_end(port):
    """Sends whatever is not for loopback to this port, in case a later Firefox finds something new to fetch."""
    return {
        "network.proxy.type": 1,
        "network.proxy.http": "127.0.0.1",
        "network.proxy.http_port": port,
        "network.proxy.ssl": "127.0.0.1",
        "network.proxy.ssl_port": port,
        "network.proxy.allow_bypass": False,
        "network.proxy.failover_direct": False,
    }


@pytest.fixture(scope="module")
def firefox_log(tmp_path_factory):
    return tmp_path_factory.mktemp("firefox") / "log"


@pytest.fixture(scope="module")
def browser(firefox_log):
    """It has the name of Chromium's fixture, since that name is what marks a test as needing a browser."""
    env = {
        **os.environ,
        # Firefox writes there even when it is given a profile.
        "HOME": str(firefox_log.parent),
        # Without this, a released Firefox ignores `services.settings.server`.
        "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1",
    }
    # Given the driver's path, Selenium never starts its manager, which downloads drivers and reports usage.
    service = FirefoxService(str(program("geckodriver")), env=env, log_output=str(firefox_log))
    options = FirefoxOptions()
    options.binary_location = str(program("firefox"))
    for argument in ("--headless", f"--width={DESKTOP['width']}", f"--height={DESKTOP['height']}"):
        options.add_argument(argument)
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        for name, value in (NO_BACKGROUND_TRAFFIC | dead_end(refusing.getsockname()[1])).items():
            options.set_preference(name, value)
        with Firefox(options, service) as firefox:
            yield firefox


@pytest.fixture
def tab(browser, firefox_log):
    """A test fails if a page's script throws."""
    with firefox_log.open(errors="replace") as log:
        log.read()
        yield Tab(browser)
        # A live page would otherwise go on asking a viewer that has stopped.
        browser.get("about:blank")
        complaints = re.findall(r"JavaScript error: (?:http|file):.*", log.read())
    assert not complaints, complaints


# A page can be seen before its script listens for keys, so nothing counts as shown until it has loaded.
SHOWN = """
if (document.readyState !== "complete") return [];
return [...document.querySelectorAll(arguments[0])]
  .filter((element) => element.checkVisibility())
  .map((element) => [element, element.innerText ?? ""]);
"""


class Tab:
    """Finds things by their kind and their visible text, and waits for them."""

    def __init__(self, browser):
        self.browser = browser

    def expect(self, selector, patterns, among=".*"):
        """The elements on show, of those whose text matches `among`, come to match these patterns in order."""
        texts = None

        def matches():
            nonlocal texts
            texts = [text for _, text in self._shown(selector, among)]
            return len(texts) == len(patterns) and all(map(re.fullmatch, patterns, texts))

        assert self._comes_true(matches), f"{selector} shows {texts}, not {patterns}"

    def follow(self, pattern):
        def click():
            for link, _ in self._shown("a", pattern):
                link.click()
                return True
            return False

        assert self._comes_true(click), f"no link reads {pattern}"

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def _shown(self, selector, pattern):
        # A script gives nothing back if its page is left meanwhile.
        shown = self.browser.execute_script(SHOWN, selector) or []
        found = ((element, " ".join(text.split())) for element, text in shown)
        return [(element, text) for element, text in found if re.fullmatch(pattern, text)]

    def _comes_true(self, condition):
        # These come when a page, or a part of a live one, is replaced just as it is read.
        passing = (JavascriptException, StaleElementReferenceException)
        with suppress(TimeoutException):
            return WebDriverWait(self.browser, PATIENCE_MS / 1000, 0.05, passing).until(lambda _: condition())
        return False
