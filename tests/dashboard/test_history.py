"""A farm with many versions: what the pages say, where they lead, and what their URLs keep."""

import re

import pytest
from playwright.sync_api import expect

from farm.history import coverage
from farm.history.case_lists import table_of
from farm.libraries.naming import snapshot_of
from farm.store import model_results, runs, versions
from tests.dashboard.browsing import PAGES, arrived, choose, follow, from_menu, visit
from tests.farm.history import toy

pytestmark = pytest.mark.xdist_group("dashboard")

MARKUP = "**b** ![i](leak.png) <img src=leak.png> :red[x]"


@pytest.fixture(scope="module", autouse=True)
def store(farm):
    store = farm.emptied()
    toy.run(store, versions.register(store, snapshot_of("opsnn", store.settings)), ops=["relu"], cases=8)
    marked = toy.register(store, MARKUP, library=MARKUP, raises={"relu": MARKUP})
    toy.run(store, marked, name=MARKUP, ops=["relu"], cases=8)
    mapping = [{"operator": "Relu", "nodes": 7, "runs as": "native"}, {"operator": MARKUP, "nodes": 3}]
    model_results.record_coverage(store, marked, MARKUP, 10, {MARKUP: 3}, mapping)
    model_results.record_acceptance(store, marked, MARKUP, {"Cosine": "0.9999"}, "<p>accepted</p>")
    for step in range(4):
        toy.run(store, toy.register(store, f"1.{step}", slow={"sigmoid": 1.008**step}))
    slow = {"sigmoid": 1.008**3, "mul": 1.25}
    toy.run(store, toy.register(store, "2.0", tail={"relu": ["float16"]}, slow=slow))
    return store


def test_the_overview_gives_the_verdict_and_its_reasons(tab):
    text = visit(tab, "/")
    assert "Do not release toy 2.0: 2 new findings against 1.3." in text
    assert "▲ +25.0%" in text and "creep, simulated time" in text
    assert re.search(r"Pass rate\s+[\d.]+%\s+of \d+; \d+ not checked", text)


def test_a_view_is_reopened_by_its_url(tab):
    visit(tab, "/compare")
    choose(tab, "Against", "1.0")
    tab.get_by_text("Regressions only").click()
    tab.wait_for_url("**regressions=1*")
    tab.get_by_label("Operator").fill("sigmoid")
    tab.get_by_label("Operator").press("Enter")
    expect(tab.get_by_role("link", name="mul")).to_have_count(0)
    text = arrived(tab)
    assert "▲ +2.4%" in text
    assert visit(tab, tab.url) == text


def test_a_url_of_something_unknown_shows_nothing_else_in_its_place(tab):
    for path in ("/?version=999", "/findings?id=relu-nope", "/runs?run=x"):
        assert re.search("there is no|has no finding", visit(tab, path))


def test_a_cell_opens_into_classes_and_then_into_cases(tab):
    visit(tab, "/coverage")
    assert "Static or dynamic" in follow(tab, tab.locator("a.square.bad").first)
    cell = tab.locator("tr", has_text="ragged").locator("a.square.bad")
    failing = int(cell.inner_text().split()[1])
    assert follow(tab, cell).count("✗ wrong") == failing
    follow(tab, tab.get_by_role("link", name="relu(").first)
    tab.get_by_text("Run it again").click()
    expect(tab.get_by_text("Where the errors are")).to_be_visible()


def test_a_point_of_a_chart_leads_to_its_cases(tab):
    text = visit(tab, "/performance?op=mul")
    assert "step +25.0%" in text and "Pipes, before and after" in text and "Static against dynamic" in text
    points = tab.get_by_test_id("stVegaLiteChart").nth(1).locator(".role-mark path")
    assert "A case of mul" in follow(tab, points.last)


def test_precision_has_a_distribution_and_a_trend(tab):
    visit(tab, "/precision")
    text = follow(tab, tab.locator("a.square.bad").first)
    assert "relu, float16" in text and tab.get_by_test_id("stVegaLiteChart").count() == 2


def test_one_click_makes_a_suite_of_the_gaps(tab, store):
    visit(tab, "/coverage?op=softmax")
    tab.get_by_role("button", name="Make a suite").click()
    expect(tab.get_by_label("Suite, in YAML")).to_have_value(re.compile("softmax"))
    arrived(tab)
    tab.get_by_role("button", name="Submit", exact=True).click()
    expect(tab.get_by_text("The run is queued.")).to_be_visible()
    [(run, version)] = runs.newest(store, 1)
    runs.cancel(store, run.id)
    dtypes = coverage.operators()["softmax"].dtypes
    assert (version.label, run.cases) == ("2.0", coverage.CASES_PER_DTYPE * len(dtypes))


def test_a_finding_is_waived_with_a_reason(tab):
    assert "No finding matches" in visit(tab, "/findings?q=softmax")
    visit(tab, "/findings?q=relu+wrong")
    assert "since 2.0" in follow(tab, tab.get_by_role("link", name="relu-"))
    tab.get_by_role("button", name="Waive").click()
    expect(tab.get_by_text("a waiver needs a reason")).to_be_visible()
    tab.get_by_label("Reason").fill(MARKUP)
    tab.get_by_role("button", name="Waive").click()
    expect(tab.get_by_text(f"Waived: {MARKUP}")).to_be_visible()
    finding = tab.url
    assert "toy 2.0: 1 new finding against" in from_menu(tab, "Overview")
    visit(tab, finding)
    tab.get_by_role("button", name="Remove the waiver").click()
    expect(tab.get_by_label("Reason")).to_be_visible()


def test_a_finding_gets_an_owner_and_a_ticket_that_is_a_link_only_to_the_web(tab):
    visit(tab, "/findings?q=relu+wrong")
    follow(tab, tab.get_by_role("link", name="relu-"))
    for ticket, links in [("javascript:alert(1)", 0), ("https://example.org/42", 1)]:
        tab.get_by_label("Owner").fill(MARKUP)
        tab.get_by_label("Ticket").fill(ticket)
        tab.get_by_role("button", name="Save").click()
        expect(tab.locator(".notice")).to_contain_text(ticket.removeprefix("https://"))
        assert f"Owner: {MARKUP}" in arrived(tab)
        assert tab.locator(".notice a").count() == links
    text = from_menu(tab, "Overview")
    assert "2 new findings" in text and "example.org/42" in text


def test_markup_in_labels_names_and_messages_stays_text(tab):
    visit(tab, "/")
    choose(tab, "Library", MARKUP)
    expect(tab.get_by_text(f"Do not release {MARKUP} {MARKUP}")).to_be_visible()
    pages = {name: from_menu(tab, name) for name in PAGES}
    assert f"RuntimeError: {MARKUP}" in pages["Findings"]
    assert pages["Runs"].count(MARKUP[:40]) == 2
    from_menu(tab, "Findings")
    text = follow(tab, tab.get_by_role("link", name="relu-"))
    assert f"RuntimeError: {MARKUP}" in text and "raise RuntimeError(RAISES[op])" in text
    assert f"Run 2: {MARKUP}" in follow(tab, tab.get_by_role("link", name="run 2"))


def test_a_models_coverage_and_its_report(tab):
    assert "30.0%" in visit(tab, "/models")
    text = follow(tab, tab.get_by_role("link", name=MARKUP))
    assert "70.0%" in text and "native" in text and "0.9999" in text
    with tab.expect_download() as download:
        tab.get_by_role("button", name="acceptance report").click()
    assert download.value.path().read_text() == "<p>accepted</p>"
    tab.get_by_text("Show the whole report").click()
    assert tab.frame_locator("iframe").locator("p").inner_text() == "accepted"


def test_the_timeline_of_a_real_kernel(tab, store):
    table = table_of(toy.versions_of(store, "opsnn")[0], "relu")
    key = table.nlargest(1, "time_us")["key"].item()
    text = visit(tab, f"/cases?lib=opsnn&op=relu&key={key}&timeline=1")
    for part in ("With static shapes", "With dynamic shapes", "mte2", "vector", "mte3"):
        assert part in text
