"""`farm note`, `farm findings`, and how long a bisection's result is shown."""

import pytest

FAULT = "if x.size == 2: raise ValueError('no')"
TICKET = "https://example.org/42?a=1&b=2"


@pytest.fixture
def run_version(farm, adapter, suite):
    def run(label, fault, *lengths):
        library = adapter(fault, extra=f"# {label}")
        return farm("run", suite(*lengths or (1, 2)), "--json --label", label, "--lib", library)

    return run


def test_notes_stay_with_a_fault_and_not_with_its_id(farm, run_version):
    run_version("1", "")
    name = run_version("2", FAULT).finding["id"]
    assert farm("bisect", name).status == 0
    assert farm("note", name, "--owner Mei --ticket", TICKET).status == 0
    assert run_version("3", FAULT, 1).status == 0  # It shows nothing of the fault.
    later = run_version("4", FAULT)
    assert later.status == 1
    assert [later.finding[topic] for topic in ("since", "owner", "ticket")] == ["2", "Mei", TICKET]

    farm("note", name, "--owner= --ticket BUG-7")
    [listed] = farm("findings --json --owner nobody --search bug-7").json["findings"]
    assert (listed["id"], listed["version"], listed["since"]) == (name, "4", "2")

    run_version("5", "")
    again = run_version("6", FAULT).finding
    assert again["id"] == name and not again.keys() & {"since", "owner", "ticket"}
    assert farm("report 2 --json").finding["since"] == "2"


def test_a_ticket_is_a_link_only_to_the_web(farm, run_version, tmp_path):
    name = run_version("1", FAULT).finding["id"]
    for ticket, is_link in [(TICKET, True), ("javascript:alert(1)", False), ('http://a/"><b>', False)]:
        farm("note", name, "--owner <b>Mei --ticket", ticket)
        assert f"ticket: {ticket}" in farm("report 1 --html r.html --markdown r.md").out
        html, markdown = ((tmp_path / f"r.{form}").read_text() for form in ("html", "md"))
        assert ("<a href=" in html, f"<{ticket}>" in markdown) == (is_link, is_link)
        assert "<b>Mei" not in html
    assert [farm("note", words).status for words in (name, "relu-nope --owner Mei")] == [2, 2]


def test_findings_are_listed_by_harm_and_filtered(farm, run_version):
    assert farm("findings --json").json == {"findings": []}
    run_version("1", "if x.size == 4: raise KeyError", 1, 2, 3, 4)
    run_version("2", "if x.size == 1: y += 1\nif x.size in (2, 3): raise ValueError", 1, 2, 3, 4)

    def listed(options=""):
        return [(one["state"], one["kind"]) for one in farm("findings --json", options).json["findings"]]

    assert listed() == listed("lib --op re*") == [("new", "wrong"), ("new", "error"), ("fixed", "error")]
    assert listed("--state New --kind error") == [("new", "error")]
    assert (len(listed("--all")), len(listed("--run 1")), listed("--op norm")) == (3, 1, [])
    assert "ValueError" in farm("findings").out
    assert "did you mean 'wrong'" in farm("findings --kind wrnog").err
