"""Can generated cases alone find onnxruntime's known faults, given only the version and the operator?

    python benchmarks/known_faults.py ../shared/data/onnxruntime-faults.json

A fault counts as found when the last version with it gives wrong results that the next version without it
does not. The examples are printed, to show that it is the same fault.
Each version is installed into a cached environment of its own.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from packaging.version import Version

FARM = Path(sys.executable).with_name("farm")


def library(version: str) -> str:
    return f"onnxruntime=={version}" + (" numpy<2" if Version(version) < Version("1.19") else "")


def new_findings(bad: str, good: str, *arguments: str) -> list[dict[str, Any]]:
    """In a database of its own, so that no earlier run's example is replayed."""
    command = [str(FARM), "run", "--lib", library(bad), "--baseline", library(good), "--jobs", "1", "--json"]
    with tempfile.TemporaryDirectory() as folder:
        settings = {**os.environ, "NPU_FARM_DATABASE_URL": f"sqlite:///{folder}/farm.db"}
        done = subprocess.run([*command, *arguments], capture_output=True, text=True, env=settings)
    if done.returncode not in (0, 1):
        sys.exit(done.stderr)
    findings = json.loads(done.stdout)["findings"]
    return [finding for finding in findings if finding["change"] == "new" and finding["kind"] == "wrong"]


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
        findings = new_findings(bad, good, "--op", fault["case"]["op"], "--seed", options.seed, *size)
        found += bool(findings)
        print(f"{fault['id']} ({fault['kind']}), {bad} against {good}: {'found' if findings else 'MISSED'}")
        for finding in findings:
            print(f"    {finding['cases']} cases; {finding['summary']}\n    {json.dumps(finding['example'])}")
    print(f"{found} of {len(faults)} found")
    sys.exit(found < len(faults))


if __name__ == "__main__":
    main()
