import json

import pytest

from tests.farm.compare.test_comparison import modelled
from tests.farm.triage.faults import BAD_NAN, GENERATED, TAIL

OTHER_TAIL = TAIL.replace("float16", "float32")


def test_a_stored_waiver_covers_its_finding_and_is_reported_when_stale(farm, adapter, suite):
    run = ("run", suite(1, 2), "--json --lib lib.py")
    adapter("if x.size == 2: y += 1")
    name = farm(*run).finding["id"]
    assert farm("waive", name).status == 2
    assert farm("waive", name, "--reason later --until 2999-01-01").status == 0
    waived = farm(*run)
    assert (waived.status, waived.json["counts"]) == (0, {"pass": 1, "waived": 1})
    assert (waived.json["findings"], waived.json["waived"][0]["waiver"]) == ([], "later")
    adapter("if x.size == 2: raise ValueError")
    other = farm(*run)
    assert (other.status, other.json["stale_waivers"][0]["finding"]) == (1, name)
    farm("waive --remove", name)
    assert farm("waivers --json").json == {"waivers": []}


@pytest.mark.parametrize(
    ("waiver", "status"),
    [({}, "waived"), ({"until": "2001-01-01"}, "error"), ({"dtype": "float16"}, "error")],
)
def test_a_suites_waiver_holds_only_where_and_while_it_says(farm, adapter, suite, waiver, status):
    path = suite(1, waivers=[{"op": "relu", "reason": "known", **waiver}])
    assert farm("run", path, "--json --lib", adapter("raise ValueError")).json["counts"] == {status: 1}


@pytest.fixture
def waived_tail(farm, adapter):
    finding = farm("run --cases 100", GENERATED, "--lib", adapter(TAIL)).finding
    farm("waive", finding["id"], "--reason later")
    return finding


def test_a_waived_fault_stays_waived_on_other_seeds_and_versions(farm, adapter, waived_tail):
    for seed, edit in [(1, ""), (2, "# edited")]:
        ran = farm(f"run --cases 800 --seed {seed}", GENERATED, "--lib", adapter(TAIL + edit))
        assert (ran.status, [one["id"] for one in ran.json["waived"]]) == (0, [waived_tail["id"]])


@pytest.mark.parametrize(
    "faults",
    [TAIL + OTHER_TAIL, OTHER_TAIL, TAIL + "if x.dtype == np.float16 and x.size > 64: y.flat[-8:] = 0"],
    ids=["beside it", "in its place", "in its dtype"],
)
def test_a_later_fault_with_the_symptom_of_a_waived_one_fails_the_run(farm, adapter, waived_tail, faults):
    ran = farm("run --cases 400", GENERATED, "--lib", adapter(faults))
    assert (ran.status, ran.finding["symptom"]) == (1, waived_tail["symptom"])
    assert ran.finding["id"] != waived_tail["id"]


def test_a_waiver_without_a_condition_covers_only_what_its_version_fails(farm, adapter, suite):
    finding = farm("run", suite(3), "--json --lib", adapter("if x.size in (3, 7): y += 1")).finding
    farm("waive", finding["id"], "--reason later")
    ran = farm("run", suite(3, 5, 7), "--json --lib", adapter("y += 1"))
    assert (ran.status, ran.json["counts"]) == (1, {"wrong": 1, "waived": 2})


def test_a_fault_that_its_version_had_too_is_not_waived_with_it(farm, adapter):
    library = adapter(TAIL + BAD_NAN)
    found = farm("run --cases 400", GENERATED, "--lib", library).json["findings"]
    farm("waive", found[0]["id"], "--reason later")
    assert farm("run --cases 400 --seed 1", GENERATED, "--lib", library).finding["id"] == found[1]["id"]


def test_a_waived_fault_that_grows_worse_fails_the_run(farm, adapter, suite):
    finding = farm("run", suite(4), "--json --lib", adapter("y *= np.float32(1 + 2e-6)")).finding
    farm("waive", finding["id"], "--reason later")
    assert farm("run", suite(4), "--json --lib", adapter("y += 1")).json["counts"] == {"wrong": 1}


def test_a_waived_slowdown_may_not_grow_or_come_again(farm, adapter, suite):
    def against(new, old):
        libraries = [adapter("", f"{time}/lib.py", modelled(time=time)) for time in (new, old)]
        return farm("run", suite(9), "--json --lib", libraries[0], "--baseline", libraries[1])

    farm("waive", against(110, 100).finding["id"], "--reason later")
    assert [against(*times).status for times in [(110, 100), (111, 100), (150, 100), (120, 110)]] == [
        0,
        0,
        1,
        1,
    ]


def test_a_suites_waiver_of_a_finding_holds_only_when_it_says(farm, adapter, tmp_path):
    finding = farm("run --cases 100", GENERATED, "--lib", adapter(TAIL)).finding

    def run(faults, **when):
        waiver = {"op": "sigmoid", "finding": finding["id"], "reason": "known", **when}
        (tmp_path / "s.json").write_text(
            json.dumps({"generate": [{"ops": ["sigmoid"]}], "waivers": [waiver]})
        )
        return farm(
            "run s.json --cases 300 --seed 5", GENERATED.removesuffix("--json"), "--lib", adapter(faults)
        )

    bare = run(TAIL)
    assert (bare.status, "add when:" in " ".join(bare.out.split())) == (1, True)
    assert run(TAIL, when=finding["condition"]).status == 0
    assert run(TAIL + OTHER_TAIL, when=finding["condition"]).status == 1


def test_waived_cases_that_turn_to_nan_fail_the_run(farm, adapter, suite):
    finding = farm("run", suite(20, 30), "--json --lib", adapter("y[16:] = 0")).finding
    farm("waive", finding["id"], "--reason later")
    assert farm("run", suite(20, 30), "--json --lib", adapter("y[:] = np.nan")).json["counts"] == {"wrong": 2}


def test_an_example_does_not_shrink_into_a_waived_fault(farm, adapter, tmp_path):
    known = "if x.dtype == np.float16 and x.size % 16: y.flat[-(x.size % 16):] = 0\n"
    later = "if x.dtype == np.float16 and x.size % 16 == 0 and x.size > 200: y.flat[-2:] = 0"
    run = ("run --cases 150", GENERATED, "--lib")
    farm("waive", farm(*run, adapter(known)).finding["id"], "--reason later")
    example = farm(*run, adapter(known + later)).finding["example"]
    (tmp_path / "again.json").write_text(json.dumps({"cases": [example]}))
    assert farm("run again.json --lib lib.py").status == 1
