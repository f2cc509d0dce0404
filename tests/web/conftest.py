import shutil
from functools import partial

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import skip
from tests.support.commands import json_lines, oddpair, write_lines
from tests.web.serving import Site
from tests.web.town import FLAGS, town

# The first has no window to draw, so it is quicker.
_BROWSERS = "chromium-headless-shell", "chromium", "chromium-browser"
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
_GO_WITHIN_PAGE = """(url) => new Promise((done) => {
  const [from, to] = [location, new URL(url)];
  if (!to.hash || to.hash === from.hash || to.href.split("#")[0] !== from.href.split("#")[0]) {
    return done(false);
  }
  addEventListener("hashchange", () => done(true), { once: true });
  location.assign(url);
})"""


@pytest.fixture(scope="package")
def records():
    return town()


@pytest.fixture(scope="package")
def counted(records, tmp_path_factory):
    """A state, and the alerts that were printed as it was made."""
    folder = tmp_path_factory.mktemp("web")
    path = write_lines(folder / "town.jsonl", records)
    printed = oddpair("run", path, *FLAGS, "--keep-duplicates", "--state", folder / "town").stdout
    return folder / "town", json_lines(printed)


@pytest.fixture(scope="package")
def state(counted):
    return counted[0]


@pytest.fixture(scope="package")
def site(state):
    with Site("view", "--state", state) as running:
        yield running


@pytest.fixture(scope="package")
def browser():
    path = next(filter(None, map(shutil.which, _BROWSERS)), None)
    if not path:
        skip("chromium is not on PATH")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


def _go(tab, load, url):
    """Go to an address, and stay in the page if only the part after # differs, as a browser does.

    Playwright's own `goto` takes any change of address for its arrival. It can thus return too
    early, when the page notes its place after a scroll.
    """
    if not tab.evaluate(_GO_WITHIN_PAGE, url):
        load(url)


@pytest.fixture
def page(browser):
    """A tab that must run none of the data, break no policy, and ask no other host."""
    tab, faults = browser.new_page(reduced_motion="reduce"), []
    tab.set_default_timeout(120_000)
    tab.goto = partial(_go, tab, tab.goto)
    tab.on("pageerror", lambda error: faults.append(error.stack))
    tab.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
    own = ("http://127.0.0.1:", "file:", "data:", "blob:")
    tab.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
    yield tab
    assert tab.evaluate("window.hacked") is None
    assert tab.locator("main script, main img").count() == 0
    tab.close()
    assert not faults
