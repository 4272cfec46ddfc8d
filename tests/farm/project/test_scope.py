"""What a farm.toml declares, from its text to the report."""

import json
import textwrap

import pytest

from farm.errors import UsageError
from farm.history import coverage
from farm.history.versions import History
from farm.project.settings import parse
from farm.store.database import Store

SMALL = "--cases 40 --max-elements 600 --json"
BOTH = '[scope]\nops = ["relu", "sigmoid"]\ndtypes = ["float16", "float32"]\n'
INT32_SUMS = """
import numpy as np

def run(op, inputs, attrs):
    x, dim = inputs[0], attrs.get("dim")
    axis = None if dim is None or not x.ndim else tuple(np.atleast_1d(dim))
    return [np.asarray(x.sum(axis, np.int32, keepdims=attrs.get("keepdim", False)) + OFF)]
"""
TF32 = """
import numpy as np

def configure(options):
    assert options.get("precision") == TOLD

def run(op, inputs, attrs):
    cut = [(x.copy().view(np.uint32) >> DROPPED << DROPPED).view(np.float32).astype(float) for x in inputs]
    with np.errstate(all="ignore"):
        return [np.asarray(cut[0] @ cut[1], np.float32)]
"""


@pytest.fixture
def project(adapter):
    def write(tables, fault="", folder="lib", source=None):
        path = adapter(fault, f"{folder}/adapter.py")
        if source:
            path.write_text(source)
        (path.parent / "farm.toml").write_text(
            f'name = "lib"\nadapter = "adapter.py"\n{textwrap.dedent(tables)}'
        )
        return path.parent

    return write


def notes(ran):
    return "\n".join(ran.json["notes"])


def test_default_cases_and_coverage_follow_the_scope(farm, project):
    ran = farm("run --lib", project(BOTH), SMALL)
    assert (ran.status, list(ran.json["operators"])) == (0, ["relu", "sigmoid"])
    assert "unsupported" not in ran.json["counts"]
    [tested] = History(Store.open(), "lib").versions
    assert coverage.pairs_checked(tested) == (4, 4)
    found = coverage.Coverage(tested)
    assert list(found.squares) == ["relu", "sigmoid"]
    assert all(list(row) == ["float16", "float32"] for row in found.squares.values())
    assert all(gap.classes for gap in found.gaps(list(found.squares)))


def test_a_scope_without_dtypes_claims_those_that_the_library_has(farm, project):
    assert farm("run --lib", project('[scope]\nops = "relu"'), SMALL).status == 0
    assert coverage.pairs_checked(History(Store.open(), "lib").versions[0]) == (3, 3)


def test_a_family_is_narrowed_but_what_is_named_outright_is_tried(farm, project):
    library = project('[scope]\nops = ["relu"]\ndtypes = ["float32"]')
    assert list(farm("run --op activation --lib", library, SMALL).json["operators"]) == ["relu"]
    assert farm("run --op sigmoid --dtype float16 --lib", library, SMALL).json["counts"] == {"pass": 40}


DECLINES = "if op == 'sigmoid' and x.dtype.name in {}: raise NotImplementedError('to do')"


def test_a_claim_that_is_declined_outright_is_a_finding(farm, project):
    library = project(BOTH, DECLINES.format(["float16"]))
    ran = farm("run --lib", library, SMALL)
    assert (ran.status, ran.finding["kind"]) == (1, "unsupported")
    assert "claims sigmoid in float16, but" in ran.finding["summary"]
    assert farm("repro", ran.finding["id"]).status == 1
    assert farm("verdict lib").status == 1
    assert farm("waive", ran.finding["id"], "--reason later").status == 0
    assert farm("run --seed 1 --lib", library, SMALL).status == 0
    assert farm("run --lib", project(BOTH, DECLINES.format(["float16", "float32"])), SMALL).status == 1


def test_single_declined_calls_are_no_finding(farm, project, suite):
    library = project(BOTH, "if x.size == 7: raise NotImplementedError")
    assert farm("run", suite(7), "--json --lib", library).json["findings"] == []


def test_a_declined_claim_is_known_only_in_the_dtypes_that_the_baseline_declines(farm, project):
    def changes(new, old):
        sides = project(BOTH, DECLINES.format(new), "new"), project(BOTH, DECLINES.format(old), "old")
        ran = farm("run --op sigmoid --lib", sides[0], "--baseline", sides[1], SMALL)
        return sorted(one["change"] for one in ran.json["findings"] if one["kind"] == "unsupported")

    assert changes(["float16", "float32"], ["float16"]) == ["known", "new"]
    assert changes(["float16"], ["float16", "float32"]) == ["fixed", "known"]


def test_a_declared_result_dtype_is_expected_and_hides_no_wrong_value(farm, project):
    scope = '[scope]\nops = ["sum"]\ndtypes = ["int8", "int32"]\n'
    departure = 'departures = [{ops = "sum", dtypes = "integers", returns = "int32", why = "no int64"}]'
    sound, faulty = (INT32_SUMS.replace("OFF", off) for off in ("0", "np.int32(x.size > 20)"))
    assert "dtype" in farm("run --lib", project(scope, source=sound), SMALL).finding["summary"]
    ran = farm("run --lib", project(scope + departure, source=sound), SMALL)
    assert ran.status == 0
    assert 'applied to sum: returns = ["int32"], dtypes = ["integers"] (no int64)' in notes(ran)
    library = project(scope + departure, source=faulty)
    finding = farm("run --lib", library, SMALL).finding
    assert finding["kind"] == "wrong" and "dtype" not in finding["summary"].replace("integer dtype", "")
    assert farm("repro", finding["id"]).status == 1


def test_a_listed_case_that_a_departure_excludes_says_so(farm, project, suite):
    library = project('[scope]\ndepartures = [{ops = "relu", without = "empty"}]', "assert x.size")
    ran = farm("run", suite(0, 5), "--json --lib", library)
    assert ran.json["counts"] == {"pass": 1, "unsupported": 1}
    assert "does not take empty" in ran.out


def test_an_operator_that_a_departure_leaves_no_case_is_named(farm, project):
    library = project(BOTH + 'departures = [{ops = "sigmoid", without = "floats"}]')
    assert "takes none of the calls asked for: sigmoid" in notes(farm("run --lib", library, SMALL))


def test_an_example_does_not_carry_its_allowance_to_another_library(farm, project, tmp_path):
    case = {
        "op": "mm",
        "inputs": [{"dtype": "float32", "shape": [8, 8]}] * 2,
        "conventions": {"precision": "tf32"},
    }
    (tmp_path / "one.json").write_text(json.dumps({"cases": [case]}))
    assert farm("run one.json --lib", project("", source=TF32 + "TOLD, DROPPED = None, 13")).status == 1


@pytest.mark.parametrize(("dropped_bits", "status"), [(13, 0), (16, 1)])
def test_tf32_is_allowed_when_declared_and_nothing_coarser(farm, project, dropped_bits, status):
    library = project(
        '[numerics]\nprecision = "TF32"', source=f"{TF32}TOLD, DROPPED = 'tf32', {dropped_bits}"
    )
    assert farm("run --op mm --dtype float32 --lib", library, SMALL).status == status


def test_bits_that_change_are_a_remark_or_if_declared_a_finding(farm, project):
    wobble = """
    run.calls = getattr(run, "calls", 0) + 1
    y = np.asarray(np.where((y > 0.01) & (run.calls % 2 == 0), np.nextafter(y, 0), y))
    """
    options, declared = f"--op sigmoid --dtype float32 {SMALL}", "[numerics]\ndeterministic = true"
    ran = farm("run --lib", project("", wobble), options)
    assert ran.status == 0 and "sigmoid: the same call gave a different result" in notes(ran)
    ran = farm("run --lib", project(declared, wobble), options)
    assert ran.status == 1 and "a different result" in ran.finding["summary"]
    assert farm("repro", ran.finding["id"]).status == 1
    assert farm("run --lib", project(declared), options).status == 0


def test_undeclared_tf32_is_named_as_the_likely_cause(farm, project):
    library = project("", source=f"{TF32}TOLD, DROPPED = None, 13")
    found = farm("run --op mm --dtype float32 --lib", library, SMALL).json["findings"]
    assert found and all('precision = "tf32"' in one["likely_cause"] for one in found)


def test_looser_declarations_than_the_baseline_s_are_reported(farm, project):
    old = project(BOTH + "[numerics]\ndeterministic = true", folder="old")
    looser = """
    [scope]
    ops = ["relu"]
    dtypes = ["float32"]
    departures = [{without = "views"}]
    [numerics]
    precision = "bfloat16"
    flushes_subnormals = true
    """
    new = project(looser, folder="new")
    said = notes(farm("run --lib", new, "--baseline", old, SMALL))
    for change in (
        "claims sigmoid",
        "claims float16",
        "new departure",
        "to bfloat16",
        "flushed",
        "deterministic",
    ):
        assert any(change in line for line in said.splitlines() if line.startswith("Less is checked"))
    assert "no longer claims sigmoid" in farm("verdict lib").out
    assert "Less is checked" not in notes(farm("run --lib", new, "--baseline", new, SMALL))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[scope]\ndtypes = ["flaot16"]', "farm.toml:2: scope.dtypes: .*did you mean 'float16'"),
        ('[scope]\ndepartures = [{without = "veiws"}]', "farm.toml:2: .*did you mean 'views'"),
        ('[scope]\ndepartures = [{retruns = "int32"}]', "did you mean 'returns'"),
        ('[scope]\ndepartures = [{dtypes = "floats"}]', "write `without`"),
        ("[scope]\ndepartures = [{ranks = [4, 2]}]", "lowest rank"),
        ('[numerics]\nprecision = "fp8"', "farm.toml:2: numerics.precision: .*tf32"),
        ('[numerics]\ndeterministic = "no"', "farm.toml:2: numerics.deterministic"),
    ],
)
def test_a_mistake_is_named_with_its_place(text, said):
    with pytest.raises(UsageError, match=said):
        parse(text)


@pytest.mark.parametrize(
    ("text", "meant"),
    [('ops = ["rleu"]', "relu"), ('departures = [{ops = "add", attrs = {alhpa = 1}}]', "alpha")],
)
def test_an_unknown_operator_or_attribute_is_a_bad_file(farm, project, text, meant):
    ran = farm("run --lib", project(f"[scope]\n{text}"))
    assert ran.status == 2 and "farm.toml" in ran.err and f"did you mean '{meant}'" in ran.err


def test_names_are_read_as_people_type_them():
    typed = '[scope]\ndtypes = "FP16, bf16"\ndepartures = [{without = "Mixed dtypes"}]'
    clean = '[scope]\ndtypes = ["float16", "bfloat16"]\ndepartures = [{without = ["mixed_dtypes"]}]'
    assert parse(typed) == parse(clean)
