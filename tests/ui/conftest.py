import os
import re
import shutil
import subprocess
from contextlib import chdir, contextmanager

import page_session
import pytest
from playwright.sync_api import sync_playwright
from support import CTXTAP


@contextmanager
def serving(dumps):
    command = [*CTXTAP, "ui", "--port", "0", "--dumps", dumps]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            server.url = re.search(r"http://[\d.:]+\d", server.stderr.readline())[0]
            yield server
        finally:
            server.terminate()


@pytest.fixture
def server(dumps):
    """`ctxtap ui` on the test's own store."""
    with serving(dumps) as running:
        yield running


@pytest.fixture
def site(server):
    return server.url


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """The store of `page_session`, which is served at its `url`. No test changes it."""
    folder = tmp_path_factory.mktemp("project")
    with chdir(folder):
        contents = page_session.build(folder / "dumps")
        contents.dumps = folder / "dumps"
        with serving(contents.dumps) as running:
            contents.url = running.url
            yield contents


@pytest.fixture(scope="module")
def browser():
    on_path = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    program = os.environ.get("CHROMIUM") or next(on_path, None)
    if not program:
        pytest.skip("needs Chromium on PATH, or named by $CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A tab of 1280 by 800 pixels. An error in its script fails the test."""
    tab = browser.new_page(viewport={"width": 1280, "height": 800})
    tab.set_default_timeout(15_000)
    problems = []
    tab.on("pageerror", lambda error: problems.append(error))
    tab.on("console", lambda line: line.type == "error" and problems.append(line.text))
    yield tab
    tab.close()
    assert not [problem for problem in problems if "ERR_CONNECTION" not in str(problem)]
