"""Every page, in each state that a farm goes through."""

import socket

import pytest
from playwright.sync_api import expect

from farm.store import runs
from tests.dashboard.browsing import PAGES, arrived, from_menu, visit
from tests.farm.history import toy

pytestmark = pytest.mark.xdist_group("dashboard")

SUITE = b"""name: uploaded
cases:
  - {op: relu, inputs: [{dtype: float16, shape: [3, 37]}]}
  - {op: relu, inputs: [{dtype: float32, shape: [3, 37]}]}
"""


def every_page(tab):
    visit(tab, "/cases")
    return {"Cases": arrived(tab)} | {name: from_menu(tab, name) for name in PAGES}


def upload(tab, name, content):
    tab.locator("input[type=file]").set_input_files(
        {"name": name, "mimeType": "text/plain", "buffer": content}
    )
    expect(tab.get_by_role("button", name="Submit", exact=True)).to_be_enabled()
    arrived(tab)
    tab.get_by_role("button", name="Submit", exact=True).click()


def test_from_an_empty_store_through_a_submitted_suite_to_a_finding(farm, tab):
    store = farm.emptied()
    for name, text in every_page(tab).items():
        assert ("farm coverage" if name == "Models" else "farm demo") in text, name

    toy.register(store, "1.0", tail={"relu": ["float16"]})
    visit(tab, "/submit?source=uploaded")
    upload(tab, "bad.yaml", SUITE.replace(b"relu", b"reluu"))
    expect(tab.locator(".notice")).to_contain_text("bad.yaml")
    assert runs.newest(store, 1) == []

    visit(tab, "/submit?source=uploaded")
    upload(tab, "mine.yaml", SUITE)
    expect(tab.get_by_text("no worker is running")).to_be_visible()
    toy.work(store, 1)
    expect(tab.get_by_text("1 finding: 1 of 2 checked cases passed.")).to_be_visible()
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Download CSV").click()
    assert download.value.path().read_text().count(",FAIL,") == 1

    tab.get_by_role("link", name="relu-").click()
    tab.wait_for_url("**/findings?*")
    text = arrived(tab)
    for part in ("Smallest case", "farm repro relu-", "Expected beside actual", "77", "Where the errors are"):
        assert part in text

    pages = every_page(tab)
    assert "Do not release toy 1.0: 1 finding." in pages["Overview"]
    assert "Nothing to compare" in pages["Compare"]
    assert "failing: 1" in pages["Coverage"]


def test_a_run_in_progress_is_followed_and_cancelled(farm, tab):
    store = farm.emptied()
    toy.run(store, toy.register(store, "0.9"), cases=8)
    run = toy.submit(store, toy.register(store, "1.0"))
    toy.work(store, run.id, most=1)
    assert "No verdict on toy 1.0: run 2 is running." in every_page(tab)["Overview"]

    assert "48 of 144 cases" in from_menu(tab, "Runs")
    toy.work(store, run.id, most=1)
    expect(tab.get_by_text("96 of 144 cases")).to_be_visible()
    tab.get_by_role("link", name="run 2").click()
    tab.get_by_role("button", name="Cancel this run").click()
    expect(tab.get_by_text("No verdict: run 2 is cancelled.")).to_be_visible()
    assert runs.get(store, run.id).state == "cancelled"


def test_the_database_goes_down_and_comes_back(farm, tab):
    farm.emptied()
    farm.postgres.stop()
    try:
        for name, text in every_page(tab).items():
            assert "The database does not answer." in text and "s3cret" not in text, name
    finally:
        farm.postgres.start()
    tab.get_by_role("button", name="Try again").click()
    expect(tab.get_by_text("No runs yet.")).to_be_visible()


@pytest.mark.parametrize(("host", "status"), [("localhost", b"101"), ("rebound.test", b"403")])
def test_only_the_dashboards_own_names_get_a_session(farm, host, status):
    headers = [
        "GET /_stcore/stream HTTP/1.1",
        *(f"Host: {host}", "Connection: Upgrade", "Upgrade: websocket"),
        *("Sec-WebSocket-Version: 13", "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA=="),
    ]
    with socket.create_connection(("127.0.0.1", int(farm.address.rpartition(":")[2]))) as connection:
        connection.sendall("\r\n".join([*headers, "", ""]).encode())
        assert connection.recv(100).split()[1] == status


def test_the_url_holds_a_composed_suite(farm, tab):
    store = farm.emptied()
    toy.register(store, "1.0")
    visit(tab, "/submit?op=relu,sigmoid&dtype=float16")
    tab.get_by_label("Cases per operator").fill("7")
    tab.keyboard.press("Enter")
    tab.wait_for_url("**cases=7*")
    tab.reload()
    arrived(tab)
    tab.get_by_role("button", name="Submit", exact=True).click()
    tab.wait_for_url("**/runs?*")
    assert runs.get(store, 1).cases == 14
