import pytest

from tests.browser.harness import chromium, jupyter, offline_page

SETUP = "from nbselect import *\nfrom tests.examples import *\n"


@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with jupyter(tmp_path_factory.mktemp("lab")) as running:
        yield running


@pytest.fixture
def page(browser):
    opened = offline_page(browser)
    opened.expected_faults = []
    yield opened
    faults = [
        fault
        for fault in opened.faults
        if not any(text in fault for text in opened.expected_faults)
    ]
    opened.context.close()
    assert faults == []


@pytest.fixture
def run(server, page):
    """Open a notebook of these cells in JupyterLab, and wait for its widget."""

    def opened(first, *others):
        notebook = server.open(page, SETUP + first, *others)
        notebook.widget.wait_for()
        return notebook

    yield opened
    page.goto("about:blank")
    server.stop_kernels()
