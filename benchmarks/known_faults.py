"""Can generated cases alone find onnxruntime's known faults, given only the version and the operator?

    python benchmarks/known_faults.py ../shared/data/onnxruntime-faults.json

A fault counts as found when a finding of the faulty version has an example that the first later version
without the fault passes. Each version is installed into a cached environment of its own.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from packaging.version import Version

FARM = Path(sys.executable).with_name("farm")


def library(version: str) -> str:
    return f"onnxruntime=={version}" + (" numpy<2" if Version(version) < Version("1.19") else "")


def report(version: str, *arguments: str) -> dict[str, Any]:
    command = [str(FARM), "run", "--lib", library(version), "--jobs", "1", "--json", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        sys.exit(done.stderr)
    parsed: dict[str, Any] = json.loads(done.stdout)
    return parsed


def passes(version: str, case: dict[str, Any]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder, "example.json")
        suite.write_text(json.dumps({"cases": [case]}))
        counts = report(version, str(suite))["counts"]
    return bool(counts.get("pass") == sum(counts.values()))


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
        if passes(bad, fault["case"]) or not passes(good, fault["case"]):
            sys.exit(f"{fault['id']}: the listed case does not tell {bad} from {good}")
        findings = report(bad, "--op", fault["case"]["op"], "--seed", options.seed, *size)["findings"]
        mended = [finding for finding in findings if passes(good, finding["example"])]
        found += bool(mended)
        print(f"{fault['id']} ({fault['kind']}), {bad} against {good}: {'found' if mended else 'MISSED'}")
        for finding in mended:
            print(f"    {finding['cases']} cases; {finding['summary']}\n    {json.dumps(finding['example'])}")
    print(f"{found} of {len(faults)} found")
    sys.exit(found < len(faults))


if __name__ == "__main__":
    main()
