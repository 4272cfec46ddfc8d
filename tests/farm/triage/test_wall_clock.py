"""The libraries here report their own times, so the machine's load decides nothing."""

import pytest
from sqlmodel import select

from cases import Case
from farm.history.trends import trends_of
from farm.store.database import Store
from farm.store.tables import Outline
from farm.triage import wall_clock
from tests.farm.history import toy

REPORTS = """
import functools, random

def count_this_process():
    with open({counter!r}, "a") as file:
        file.write(".")
        return file.tell()

this_process = functools.cache(count_this_process)

def last_report():
    process = this_process()
    return {{"wall_us": ({microseconds}) * random.Random(process).uniform(0.99, 1.01)}}
"""


@pytest.fixture
def library(adapter, tmp_path):
    def write(name, microseconds, project=""):
        extra = REPORTS.format(counter=str(tmp_path / f"{name}.count"), microseconds=microseconds)
        folder = adapter(name=f"{name}/adapter.py", extra=extra).parent
        (folder / "farm.toml").write_text(f'name = "lib"\n{project}')
        return folder

    return write


def test_a_slowdown_that_does_not_show_again_fails_no_run(farm, library, suite, tmp_path):
    # One process runs the shard, and the next ones are those of the first series.
    new = library("new", f"2000 if process <= {1 + wall_clock.LOOKS[0]} else 1000")
    ran = farm("run", suite(5), "--json --lib", new, "--baseline", library("old", 1000))
    assert (ran.status, ran.json["findings"]) == (0, [])
    assert (
        len((tmp_path / "new.count").read_text())
        == 1 + wall_clock.LOOKS[0] + wall_clock.PAIRS_BEFORE_CLEARING
    )


def test_a_tolerated_slowdown_is_shown_with_its_interval_and_kept_as_the_trend(
    farm, library, suite, tmp_path
):
    farm("run", suite(5), "--label 1 --lib", library("old", 1000))
    new = library("new", 1300, "[gate]\nslowdown_percent = 50")
    farm("run", suite(5), "--label 2 --lib", new)
    store = Store.open()
    with store.write() as session:  # As an earlier farm linked the single times of separate runs.
        outline = session.exec(select(Outline).filter_by(run_id=2)).one()
        outline.ops = {"relu": outline.ops["relu"] | {"links": [[1, "wall_us", 1, 4.0, 4.0, 4.0]]}}
    assert trends_of(toy.versions_of(store, "lib")) == {}

    ran = farm("run", suite(5), "--json --label 2 --lib", new, "--baseline last")
    assert (ran.status, ran.finding["tolerated"]) == (0, True)
    low, high = ran.json["comparison"]["wall_interval"]["relu"]
    assert 1.25 < low < ran.json["comparison"]["wall_ratio"]["relu"] < high < 1.35
    assert "tolerated slower" in farm("report 3").out
    [change] = trends_of(toy.versions_of(store, "lib"))["relu"].changes
    assert (change.end.title, change.measured[1:]) == ("2", pytest.approx((low, high)))


# `n` is the case's length, and `first` holds in the process that runs the shard.
BY_LENGTH = """
def last_report():
    first = not os.path.exists({marker!r}) or open({marker!r}).read() == str(os.getpid())
    if first:
        open({marker!r}, "w").write(str(os.getpid()))
    return {{"wall_us": {microseconds}}}
"""


@pytest.fixture
def night(farm, adapter, suite, tmp_path):
    """Runs a new version against one whose time is 100 µs for each element."""

    def write(name, microseconds):
        extra = BY_LENGTH.format(marker=str(tmp_path / f"{name}.first"), microseconds=microseconds)
        return adapter("global n; n = x.size", name=f"{name}/lib.py", extra=extra)

    old = write("old", "100 * n")
    return lambda name, microseconds: farm(
        "run", suite(*range(1, 31)), "--json --lib", write(name, microseconds), "--baseline", old
    )


def test_a_slow_case_is_timed_again_on_a_night_when_noise_hides_it(night):
    monday = night("monday", "100 * n * (3 if n == 5 else 1)")
    assert (monday.status, monday.finding["example"]["inputs"][0]["shape"]) == (1, [5])
    tuesday = night("tuesday", "100 * n * ((0.5 if first else 3) if n == 5 else 1)")
    assert (tuesday.status, tuesday.finding["example"]) == (1, monday.finding["example"])
    # The trend does not depend on which cases looked suspect.
    assert [ran.json["comparison"]["wall_ratio"] for ran in (monday, tuesday)] == [{"relu": 1}] * 2


def test_a_slowdown_that_is_too_noisy_to_confirm_is_mentioned():
    def timed(ratios):
        return [wall_clock.Timing(Case("relu", ()), [(100, 100 * ratio) for ratio in ratios])]

    assert wall_clock.unconfirmed("relu", timed([1.05, 1.6] * 8)).startswith("relu may be slower")
    assert wall_clock.unconfirmed("relu", timed([0.7, 1.7] * 8)) is None
