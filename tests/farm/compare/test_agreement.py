"""Random histories, on which every interface must give the same counts and verdict, and the right ones."""

import random
import re
import subprocess
import sys
from collections import Counter

import pytest
from streamlit.testing.v1 import AppTest

from farm.triage import refining, study

LENGTHS = (0, 3, 40, 41, 42, 43)
# Each is worse than the one before it in its list, and unlike those of other lists.
FAULTS = [
    ["y[-1] *= np.float32(1 + 2e-6)", "y[-1] += 1", "y += 1"],
    ["y[-1] = np.nan"],
    ["raise ValueError('tiling')"],
    ["y = y.astype(np.float64)", "y = y.astype(np.float64) * 0"],
]
DECLINES = "raise NotImplementedError"
REPORT = """
report = {{}}
def last_report(): return report
inner = run
def run(op, inputs, attrs):
    report.update(time_us={time})
    return inner(op, inputs, attrs)
"""


def next_version(rng, faults, time):
    faults = dict(faults)
    for length in rng.sample(LENGTHS[1:], rng.choice([0, 1, 1, 2])):
        faults[length] = rng.choice(["", "", "", DECLINES, *(one for kind in FAULTS for one in kind)])
    return {length: fault for length, fault in faults.items() if fault}, time * rng.choice([1, 1, 1, 0.5, 2])


def is_new(now, before):
    if now == DECLINES:
        return not before
    return bool(now) and not any(now in kind and before in kind[kind.index(now) :] for kind in FAULTS)


def expected_status(new, old):
    (faults, time), (old_faults, old_time) = new, old
    worse = any(is_new(faults.get(length), old_faults.get(length)) for length in LENGTHS)
    return 1 if worse or time > old_time else 0 if len(faults) < len(LENGTHS) - 1 else 3


def outline(report):
    cases = Counter()
    for one in report["findings"]:
        cases[one["change"]] += one["cases"]
    return report["verdict"]["exit_status"], report["counts"], cases


def overview():
    from dashboard.views import overview
    from farm.store.database import Store

    overview.page(Store.open())


def on_the_dashboard():
    page = AppTest.from_function(overview, default_timeout=120).run()
    assert not page.exception
    return " ".join(re.sub(r"<[^>]*>", " ", " ".join(one.proto.body for one in page.get("html"))).split())


def in_pytest(library, path):
    command = [sys.executable, "-m", "pytest", "-q", f"--farm-lib={library}", f"--farm-suite={path}"]
    ran = subprocess.run(command, capture_output=True, text=True)
    counts = re.findall(r"(\d+) (passed|failed|skipped)", ran.stdout.splitlines()[-1])
    return ran.returncode, {word: int(count) for count, word in counts}, ran.stdout


@pytest.mark.parametrize("seed", range(4))
def test_every_interface_agrees(farm, adapter, suite, monkeypatch, seed):
    monkeypatch.setattr(study, "SHRINK_SECONDS", 0.05)
    monkeypatch.setattr(refining, "ROUNDS", 0)
    rng, path, old = random.Random(seed), suite(*LENGTHS), None
    version = next_version(rng, {}, 100)
    for number in range(4):
        faults, time = version
        source = "".join(f"if x.size == {length}: {fault}\n" for length, fault in faults.items())
        library = adapter(
            source, f"{number}/lib.py", f"__version__ = '1.{number}'\n" + REPORT.format(time=time)
        )
        baseline = ["--baseline", f"{number - 1}/lib.py"] if old and rng.random() < 0.5 else []
        ran = farm("run", path, "--json --lib", library, *baseline)
        verdict = farm("verdict --json")
        answers = [verdict, *([ran] if baseline or not old else [])]
        if old:
            answers.append(farm(f"compare 1.{number - 1} 1.{number} --json"))
            assert verdict.status == expected_status(version, old), (version, old)
        for one in answers:
            assert (one.status, outline(one.json)) == (verdict.status, outline(verdict.json))
            assert sorted(one.json["verdict"]["blocking"]) == sorted(verdict.json["verdict"]["blocking"])
        assert farm("report", ran.json["run"], "--json").json == ran.json

        page, changes = on_the_dashboard(), Counter(one["change"] for one in verdict.json["findings"])
        assert verdict.json["verdict"]["headline"] == farm("verdict").out.splitlines()[-1]
        assert verdict.json["verdict"]["headline"] in page
        for change in ("new", "known", "fixed") if old else ():
            assert f"{change.capitalize()} findings {changes[change]} " in page
        old, version = version, next_version(rng, *version)

    alone = farm("run", path, "--json --lib", library)
    status, counts, out = in_pytest(library, path)
    words = {"pass": "passed", "unsupported": "skipped"}
    assert counts == Counter(words.get(one, "failed") for one in Counter(alone.json["counts"]).elements())
    assert (bool(status), alone.json["verdict"]["summary"] in out) == (bool(alone.status), True)
