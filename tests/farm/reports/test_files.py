import csv
import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

HOSTILE = "<img src=x> ![a](http://example.org/a) @all [red]\x1b[2J"


@pytest.fixture
def written(farm, adapter, tmp_path):
    listed = [
        {"name": name, "op": op, "inputs": [{"dtype": "float32", "shape": [size]}]}
        for name, op, size in [("=1+1", "sigmoid", 1), ("raises", "relu", 2), ("lacking", "silu", 3)]
    ]
    (tmp_path / "s.json").write_text(json.dumps({"cases": listed}))
    library = adapter(f"if op == 'relu': raise ValueError({HOSTILE!r})")
    ran = farm(
        "run s.json --junit out/r.xml --csv out/r.csv --html out/r.html --markdown out/r.md --lib", library
    )
    return {"terminal": ran.out} | {path.suffix: path.read_text() for path in (tmp_path / "out").iterdir()}


def test_the_terminal_says_what_failed_and_how_to_replay_it(written):
    text = written["terminal"]
    assert "farm repro relu-" in text
    assert "[red]" in text
    assert "\x1b" not in text
    assert text.splitlines()[-1] == "1 finding: 1 of 2 checked cases passed; 1 not checked."


def test_junit_has_a_failure_for_each_finding(written):
    root = ElementTree.fromstring(written[".xml"])
    assert [root.get(name) for name in ("tests", "failures", "skipped", "errors")] == ["3", "1", "1", "0"]
    assert "farm repro" in root.find(".//failure").text


def test_junit_of_a_run_without_a_verdict_is_an_error(farm, adapter, suite, tmp_path):
    farm("run", suite(9), "--max-elements 1 --junit r.xml --lib", adapter())
    assert ElementTree.parse(tmp_path / "r.xml").getroot().get("errors") == "1"


def test_csv_keeps_the_files_order_and_makes_no_formula(written):
    rows = [
        (row["testcase_name"], row["precision_status"])
        for row in csv.DictReader(written[".csv"].splitlines())
    ]
    assert rows == [("'=1+1", "PASS"), ("raises", "FAIL"), ("lacking", "UNSUPPORTED")]


def test_a_librarys_message_stays_text_in_html_and_markdown(written):
    assert "&lt;img src=x&gt;" in written[".html"]
    assert "img src=x" in written[".md"]
    assert not any(markup in written[".md"] for markup in ("<img", "![a]", "@all", "http://"))


def test_the_pytest_plugin_makes_an_item_of_each_case(home, adapter, suite):
    library = adapter("if x.size == 2: y += 1\nif x.size == 3: raise NotImplementedError")
    suite(1, 2, name="a.farm.json")
    command = [sys.executable, "-m", "pytest", "-q", f"--farm-lib={library}", f"--farm-suite={suite(3, 4)}"]
    assert "1 failed, 2 passed, 1 skipped" in subprocess.run(command, capture_output=True, text=True).stdout
