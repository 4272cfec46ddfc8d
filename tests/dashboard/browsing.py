"""A real dashboard server and a real browser, for the tests and the benchmark."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from farm.cli import dashboard_server
from tests.services import free_port, wait_for

# Only ends a test that hangs.
PATIENCE_MS = 90_000
PAGES = (
    "Overview",
    "Compare",
    "Coverage",
    "Findings",
    "Performance",
    "Precision",
    "Models",
    "Runs",
    "Submit",
)
LAPTOP = {"width": 1366, "height": 768}


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(home, database_url):
    """Gives the dashboard's address and its process."""
    port = free_port()
    settings = {"NPU_FARM_HOME": str(home), "NPU_FARM_DATABASE_URL": database_url}
    command = dashboard_server.command("127.0.0.1", port)
    with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: server.poll() is not None or _listens(port), "the dashboard")
            assert server.poll() is None, "the dashboard exited at its start"
            yield f"http://127.0.0.1:{port}", server
        finally:
            server.terminate()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        # With no graphics card, emulating one costs more than the pages do.
        flags = ["--disable-gpu", "--disable-software-rasterizer"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


def new_tab(browser, address, **options):
    tab = browser.new_context(
        base_url=address, reduced_motion="reduce", **{"viewport": LAPTOP} | options
    ).new_page()
    tab.set_default_timeout(PATIENCE_MS)
    expect.set_options(timeout=PATIENCE_MS)
    return tab


def arrived(tab):
    """Waits for the whole page and its charts, and gives its text."""
    tab.wait_for_function(
        """() => document.querySelector('.page-end, [data-testid=stException]')
            && document.querySelector('[data-test-script-state=notRunning]')
            && !document.querySelector('[data-stale=true], [data-testid=stSkeleton]')
            && [...document.querySelectorAll('[data-testid=stVegaLiteChart]')]
                .every(chart => chart.querySelector('svg, canvas'))""",
        polling=25,
    )
    assert not tab.get_by_test_id("stException").count(), f"{tab.url} raised an exception"
    return tab.get_by_test_id("stMain").inner_text()


def visit(tab, path):
    tab.goto(path)
    return arrived(tab)


def from_menu(tab, page):
    tab.get_by_test_id("stHeader").get_by_role("link", name=page).click()
    tab.locator(f".page-end.{page}, [data-testid=stException]").first.wait_for(state="attached")
    return arrived(tab)


def follow(tab, link):
    with tab.expect_navigation():
        link.click(force=True)  # A chart's points may lie on one another.
    return arrived(tab)


def choose(tab, label, option):
    before = tab.url
    tab.get_by_test_id("stSelectbox").filter(has_text=label).get_by_role("combobox").click()
    tab.get_by_role("option", name=option, exact=True).click()
    tab.wait_for_url(lambda url: url != before)
    return arrived(tab)
