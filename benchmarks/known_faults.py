"""Can generated cases alone find onnxruntime's known faults, given only the version and the operator?

    python -m benchmarks.known_faults ../shared/data/onnxruntime-faults.json

A fault is found when a case is wrong on the last version that has it, passes on the next version that does
not, and shares an attribute with the fault's own case. One such case is printed, to compare with the fault.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from packaging.version import Version

FARM = Path(sys.executable).with_name("farm")


def library(version: str) -> str:
    return f"onnxruntime=={version}" + (" numpy<2" if Version(version) < Version("1.19") else "")


def results(version: str, arguments: list[str]) -> list[dict[str, str]]:
    """One row a case, from a database of its own so that no earlier run's example is replayed."""
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "cases.csv")
        command = [
            str(FARM),
            "run",
            "--lib",
            library(version),
            "--jobs",
            "1",
            "--csv",
            str(table),
            *arguments,
        ]
        settings = {**os.environ, "NPU_FARM_DATABASE_URL": f"sqlite:///{folder}/farm.db"}
        done = subprocess.run(command, capture_output=True, text=True, env=settings)
        if done.returncode not in (0, 1):
            sys.exit(done.stderr)
        with table.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))


def is_alike(row: dict[str, str], attrs: dict[str, object]) -> bool:
    return not attrs or any(repr(name) in row["attributes"] for name in attrs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("faults", type=Path)
    parser.add_argument("--seed", default="0")
    parser.add_argument("--cases", help="by default, the farm's own number")
    options = parser.parse_args()
    size = ["--cases", options.cases] if options.cases else []
    faults, found = json.loads(options.faults.read_text()), 0
    for fault in faults:
        bad = max(fault["bad"], key=Version)
        good = min((version for version in fault["good"] if Version(version) > Version(bad)), key=Version)
        arguments = ["--op", fault["case"]["op"], "--seed", options.seed, *size]
        fixed = {row["testcase_name"] for row in results(good, arguments) if row["status"] == "pass"}
        rows = results(bad, arguments)
        wrong = [row for row in rows if row["status"] == "wrong" and row["testcase_name"] in fixed]
        hits = [row for row in wrong if is_alike(row, fault["case"]["attrs"])]
        found += bool(hits)
        print(f"{fault['id']} ({fault['kind']}), {bad} against {good}: {len(hits)} of {len(rows)} cases")
        for row in hits[:1]:
            print("   ", *(row[name] for name in ("input_dtypes", "input_shapes", "attributes", "reason")))
    print(f"{found} of {len(faults)} found")
    sys.exit(found < len(faults))


if __name__ == "__main__":
    main()
