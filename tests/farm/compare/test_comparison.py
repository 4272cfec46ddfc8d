import pytest

from tests.farm.triage.faults import BAD_NAN, GENERATED, TAIL

# A library with a simulator's report, whose modelled time and memory the test sets.
MODELLED = """
report = {{}}
def last_report(): return report
inner = run
def run(op, inputs, attrs):
    n = inputs[0].size
    report.update(time_us={time}, pipes={{"vector": 5 + n, "mte2": {time}}}, peak_bytes={memory})
    return inner(op, inputs, attrs)
"""
RACE = "report['hazards'] = [{'kind': 'race'}]"


def modelled(time="10 + n", memory="8 * n"):
    return MODELLED.format(time=time, memory=memory)


@pytest.fixture
def against(farm, adapter):
    def run(new, old, *cases, new_report=None):
        library = adapter(new, "new/lib.py", new_report or modelled())
        baseline = adapter(old, "old/lib.py", modelled())
        return farm(
            "run", *(cases or ["--cases 600", GENERATED]), "--json --lib", library, "--baseline", baseline
        )

    return run


def changes(ran):
    return sorted((one["change"], one["kind"]) for one in ran.json["findings"])


def test_only_what_is_new_fails_the_run(against):
    known = against(TAIL, TAIL)
    assert (known.status, changes(known)) == (0, [("known", "wrong")])
    swapped = against(BAD_NAN, TAIL)
    assert (swapped.status, changes(swapped)) == (1, [("fixed", "wrong"), ("new", "wrong")])
    assert known.finding["id"] == swapped.json["findings"][1]["id"]


def test_a_known_fault_does_not_mask_a_new_one_with_its_symptom(against, suite):
    ran = against("if x.size in (3, 9): y += 1", "if x.size == 3: y += 1", suite(3, 5, 9))
    new, known = ran.json["findings"]
    assert (ran.status, new["change"], known["change"]) == (1, "new", "known")
    assert new["id"] != known["id"]
    assert new["example"]["inputs"][0]["shape"] == [9]


def test_a_new_fault_does_not_take_the_id_of_one_that_was_fixed(against, suite, farm):
    cases, old, fresh = suite(3, 5, 9), "if x.size == 3: y += 1", "if x.size == 9: y += 1"
    name = against(old, "", cases).finding["id"]
    alone = against(fresh, "", cases)
    for ran in (farm("compare 1", alone.json["run"], "--json"), against(fresh, old, cases)):
        new, fixed = ran.json["findings"]
        assert (new["change"], fixed["change"], fixed["id"]) == ("new", "fixed", name)
        for finding, size in ((new, 9), (fixed, 3)):
            replayed = farm(finding["repro"].removeprefix("farm "), "--json").json
            assert (replayed["reproduced"], replayed["example"]["inputs"][0]["shape"]) == (True, [size])


@pytest.mark.parametrize(
    ("new", "old", "change"),
    [
        ("y += 1", "y *= np.float32(1 + 2e-6)", "new"),
        ("y *= np.float32(1 + 2e-6)", "y += 1", "known"),
        ("y += 1", "raise NotImplementedError", "new"),
        ("y += 1", "raise ValueError", "new"),
        ("y += 1", "os._exit(9)", "new"),
        ("y += 1", RACE, "new"),
        (RACE, "raise ValueError", "new"),
        ("raise ValueError", "os._exit(9)", "new"),
        ("y *= np.float32(1 + 2e-6)", "raise ValueError", "new"),
    ],
)
def test_a_case_that_fails_worse_is_new(against, suite, new, old, change):
    assert against(new, old, suite(4)).finding["change"] == change


def test_lost_support_is_a_finding_and_gained_support_a_remark(against, suite):
    lacks = "if x.size == {}: raise NotImplementedError('dropped')"
    ran = against(lacks.format(1), lacks.format(2), suite(1, 2, 3))
    assert (ran.status, changes(ran)) == (1, [("new", "unsupported")])
    assert ran.json["comparison"]["gained"] == {"relu": 1}
    wrongly = against("y += 1", lacks.format(2), suite(2))
    assert (changes(wrongly), wrongly.json["comparison"]["gained"]) == ([("new", "wrong")], {})


def test_error_that_grew_within_the_bound_is_reported(against):
    ran = against(
        "y = np.nextafter(y, y * 2)", "", "--op sigmoid --dtype float32 --cases 60 --max-elements 999"
    )
    assert [one["dtype"] for one in ran.json["comparison"]["errors_grew"]] == ["float32"]


def test_two_percent_of_simulated_time_is_found_with_its_shapes_and_pipe(against, suite, farm):
    ran = against("", "", suite(1, 50, 900), new_report=modelled(time="(10 + n) * (1.02 if n > 100 else 1)"))
    assert (ran.status, ran.finding["kind"], ran.finding["cases"]) == (1, "slower", 1)
    assert "mte2" in ran.finding["summary"]
    assert "[900]" in ran.finding["shapes"][0]["case"]
    assert [farm("repro", ran.finding["id"], more).status for more in ("", "--lib old/lib.py")] == [1, 0]


def test_growth_in_memory_is_found_and_a_faster_version_is_no_finding(against, suite):
    assert "memory" in against("", "", suite(9000), new_report=modelled(memory="12 * n")).finding["summary"]
    assert against("", "", suite(9000), new_report=modelled(time="n")).status == 0


def test_a_library_that_became_much_slower_is_found_by_the_clock(farm, adapter, suite):
    old, new = adapter(name="old/lib.py"), adapter("if op == 'relu': time.sleep(0.005)", "new/lib.py")
    finding = farm("run", suite(100), "--json --lib", new, "--baseline", old).finding
    assert (finding["kind"], finding["symptom"]) == ("slower", "wall_us")


def test_compare_joins_stored_runs_on_the_cases_that_they_share(farm, adapter, suite):
    farm("run", suite(1, 2, 3), "--label a --lib", adapter("if x.size == 1: y += 1"))
    farm("run", suite(1, 2, 4), "--label b --lib", adapter("if x.size in (2, 4): raise ValueError"))
    ran = farm("compare 1 2 --json")
    assert [(one["change"], one["cases"]) for one in ran.json["findings"]] == [
        ("new", 1),
        (None, 1),
        ("fixed", 1),
    ]
    assert (ran.status, ran.json["comparison"]["unpaired"]) == (1, 1)
    assert farm("compare a b --json").json == ran.json


def test_runs_under_different_rules_share_no_case(farm, adapter, suite):
    for rule in ("default", "allclose"):
        farm("run", suite(1), "--rule", rule, "--lib", adapter())
    assert farm("compare 1 2").status == 3


@pytest.mark.parametrize(("factor", "status"), [(1.05, 0), (1.2, 1)])
def test_fixing_a_fault_may_cost_a_little_time(against, suite, factor, status):
    ran = against(
        "", "if x.size == 1: y += 1", suite(1, 50), new_report=modelled(time=f"(10 + n) * {factor}")
    )
    assert ran.status == status


def test_compare_does_not_vouch_for_a_fault_that_the_old_run_never_met(farm, adapter, suite):
    library = adapter("if x.size in (2, 3): y += 1\nif x.size == 4: raise ValueError")
    for lengths in [(1, 2), (1, 2, 3), (1, 2, 4)]:
        farm("run", suite(*lengths), "--lib", library)
    assert farm("compare 1 2").status == 0
    unseen = farm("compare 1 3")
    assert unseen.status == 3
    assert "--baseline" in unseen.out


def test_a_finding_of_compare_can_be_replayed_and_bisected(farm, adapter, suite):
    farm("run", suite(1, 2), "--lib", adapter())
    farm("run", suite(1, 2), "--lib", adapter("if x.size == 2: raise NotImplementedError"))
    arguments = farm("compare 1 2 --json").finding["repro"].removeprefix("farm repro")
    assert farm("repro", arguments, "--json").json["reproduced"]
    assert farm("bisect", arguments).status == 0
