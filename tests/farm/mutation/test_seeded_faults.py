import ast

import pytest

from farm.libraries.naming import snapshot_of
from farm.mutation.faults import FAULTS
from farm.mutation.mutants import mutants_of, seeded
from farm.settings import Settings


@pytest.fixture
def sources(home):
    return snapshot_of("opsnn", Settings()).files


@pytest.fixture
def run_on(farm, tmp_path):
    def run(files, arguments):
        for name, content in files.items():
            (tmp_path / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "copy" / name).write_bytes(content)
        return farm("run --lib copy --cases 96 --json", arguments)

    return run


@pytest.mark.parametrize(
    ("fault", "place", "op", "kind"),
    [
        ("dropped tail", "opsnn/rowwise/kernel.py:_copy_out", "softmax", "hazard"),
        ("tail not reduced", "opsnn/rowwise/values.py:_SUM", "sum", "wrong"),
        ("missing deque", "opsnn/elementwise/kernel.py:copy_in", "relu", "hazard"),
        ("reciprocal for div", "opsnn/elementwise/value.py:__truediv__", "sigmoid", "imprecise"),
        ("remainder lost", "opsnn/tiling.py:share", "softmax", "hazard"),
    ],
)
def test_a_fault_seeded_into_a_kernel_is_caught(sources, run_on, fault, place, op, kind):
    ran = run_on(seeded(sources, fault, place), f"--op {op} --dtype float16,float32")
    assert ran.status == 1
    assert kind in ran.json["counts"]


def test_a_race_names_the_kernels_lines(sources, run_on):
    finding = run_on(
        seeded(sources, "missing deque", "opsnn/cube/pipeline.py:add"), "--op matmul --dtype float16"
    ).finding
    assert any(line.startswith("opsnn/cube/") for line in finding["lines"])


def test_a_float16_accumulator_is_caught_in_float16(sources, run_on):
    """Each chunk of a row is added to a running sum that is rounded to float16."""
    narrow = b"""
def _in_float16(dst, src, width, rows):
    part, half = npu.local(npu.float32, rows), npu.local(npu.float16, rows)
    pitch = npu.float32.align(width)
    npu.duplicate(dst, 0, rows)
    for start in range(0, width, 64):
        npu.reduce_sum(part, src[start:].strided(pitch), min(64, width - start), rows)
        npu.add(dst, dst, part, rows)
        npu.cast(half, dst, rows)
        npu.cast(dst, half, rows)
_SUM = Reducer(npu.add, _in_float16, 0)
"""
    path, line = "opsnn/rowwise/values.py", b"_SUM = Reducer(npu.add, npu.reduce_sum, 0)\n"
    assert line in sources[path]
    ran = run_on(sources | {path: sources[path].replace(line, narrow)}, "--op sum --dtype float16")
    assert ran.json["counts"].get("imprecise", 0) + ran.json["counts"].get("wrong", 0) > 0


def test_every_fault_has_a_place_in_opsnn_and_leaves_valid_python(sources):
    first_of_each = {mutant.fault: mutant for mutant in mutants_of(sources)}
    assert set(first_of_each) == {fault.name for fault in FAULTS}
    for mutant in first_of_each.values():
        changed = mutant.applied_to(sources)[mutant.path]
        assert ast.dump(ast.parse(changed)) != ast.dump(ast.parse(sources[mutant.path]))


def test_mutate_reports_the_survivors_of_a_weak_suite(farm):
    strong = farm(
        "mutate --op relu --dtype float16 --cases 96 --mutants 11 --live-cases 96 --jobs 1 --json"
    ).json
    weak = farm("mutate --op relu --dtype float16 --cases 1 --mutants 11 --live-cases 96 --jobs 1 --json")
    assert weak.json["share"] < strong["share"]
    assert weak.status == 1
    assert len(weak.json["survivors"]) == weak.json["live"] - weak.json["caught"]


def test_the_demo_tells_its_story(farm):
    reports = [farm(f"report {run} --json").json for run in farm("demo --json --jobs 2").json["runs"]]
    new = [{one["kind"] for one in report["findings"] if one["change"] == "new"} for report in reports]
    assert [report["library"]["version"] for report in reports] == [f"demo-1.{minor}" for minor in range(5)]
    assert new[0] == set()
    assert "hazard" in new[1]
    tail_ops = [one["op"] for one in reports[1]["findings"]]
    assert sorted(tail_ops) == sorted(set(tail_ops)) and {"softmax", "sum"} <= set(tail_ops)
    assert "hazard" in new[2]
    assert {one["change"] for one in reports[3]["findings"]} == {"fixed", "known"}
    assert {"wrong", "imprecise", "slower"} <= new[4]
