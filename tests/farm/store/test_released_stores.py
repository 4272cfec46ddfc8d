"""Stores that the released versions of the farm wrote, with their own code from git's history."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.farm.compare.test_comparison import modelled

ROOT = Path(__file__).parents[3]
RELEASES = {"0001": "69babad", "0002": "2de8b7a", "0003": "60b0411"}
# Runs each command in one process, and waives every finding of those that are followed by `waive`.
DRIVER = """
import contextlib, io, json, sys, tempfile
from farm.cli import main

def farm(*words):
    sys.argv, sys.stdout = ["farm", *words], tempfile.TemporaryFile("w+")
    with contextlib.suppress(SystemExit):
        main()
    sys.stdout.seek(0)
    return sys.stdout.read()

reports = []
for command in json.loads(sys.argv[1]):
    if command == "waive":
        for finding in reports[-1]["findings"]:
            farm("waive", finding["id"], "--reason", "accepted")
    else:
        reports.append(json.loads(farm(*command.split(), "--json")))
json.dump(reports, sys.__stdout__)
"""
TAIL = "if x.size in (20, 21): y[16:] = 0\n"
DECLINES = "if x.size == 7: raise NotImplementedError('dropped')\n"


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    folders = {}
    for schema, commit in RELEASES.items():
        archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True)
        if archive.returncode:
            pytest.skip(f"this clone lacks the commit {commit}")
        folders[schema] = tmp_path_factory.mktemp(schema)
        subprocess.run(["tar", "-x", "-C", folders[schema]], input=archive.stdout, check=True)
    return folders


def with_release(folder, *commands):
    environment = os.environ | {"PYTHONPATH": str(folder)}
    ran = subprocess.run(
        [sys.executable, "-c", DRIVER, json.dumps(commands)], env=environment, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)


def is_within(old, new):
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list) and all(isinstance(one, dict) for one in old):
        return len(old) == len(new) and all(any(is_within(one, other) for other in new) for one in old)
    return old == new


@pytest.mark.parametrize("schemas", [["0001"], ["0002"], ["0001", "0002"], ["0003"]], ids="-".join)
def test_a_released_store_opens_whole_and_its_waivers_hold(
    released, database_url, farm, adapter, suite, monkeypatch, schemas
):
    monkeypatch.setenv("NPU_FARM_DATABASE_URL", database_url)
    suite(3, 7, 20, 21)
    adapter("", "old/lib.py", modelled(time=100))
    adapter(TAIL + DECLINES, "new/lib.py", modelled(time=120))
    against = "run suite.json --jobs 1 --lib new/lib.py --baseline old/lib.py"
    by_rule = "run suite.json --jobs 1 --lib old/lib.py --name other --rule"
    rule = "mixed" if schemas[0] < "0003" else "ttk_mixed"  # It was renamed.
    reports = with_release(released[schemas[0]], against, "waive", f"{by_rule} {rule}")
    for schema in schemas[1:]:
        with_release(released[schema], "runs")
    assert {one["kind"] for one in reports[0]["findings"]} == {"wrong", "slower", "unsupported"}

    for report, status in zip(reports, (1, 0), strict=True):
        again = farm("report", report["run"], "--json --csv cases.csv")
        assert again.status == status
        for finding in report["findings"]:
            finding.pop("likely_cause", None)  # It was never stored, and is now shown only once it is tested.
        assert [key for key in report if not is_within(report[key], again.json[key])] == []
    assert "ttk_mixed" in Path("cases.csv").read_text()
    assert farm("compare", reports[1]["run"], farm(by_rule, "ttk_mixed --json").json["run"]).status == 0
    assert farm("verdict lib").status == 0
    assert [farm("repro", one["id"]).status for one in reports[0]["findings"]] == [1, 1, 1]

    adapter(TAIL + DECLINES + "# edited", "new/lib.py", modelled(time=120))
    held = farm(against, "--json")
    assert (held.status, len(held.json["waived"])) == (0, 3)
    adapter(TAIL.replace("= 0", "= np.nan") + DECLINES, "new/lib.py", modelled(time=200))
    assert {one["kind"] for one in farm(against, "--json").json["findings"]} == {"wrong", "slower"}
