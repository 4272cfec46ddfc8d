import csv
import json
import shutil
from pathlib import Path

import pytest

import opsnn
from farm import chips
from farm.host.report import read_report
from farm.profiling.diagnosis import figures


def case(op, *shapes, dtype="float16", **more):
    return {"op": op, "inputs": [{"dtype": dtype, "shape": shape} for shape in shapes], **more}


def write_suite(*listed):
    Path("suite.json").write_text(json.dumps({"cases": listed}))
    return "suite.json"


def test_profile_times_any_size_in_order_and_exports(farm):
    strided = case("relu", [300, 300])
    strided["inputs"][0]["strides"] = [1, 300]
    suite = write_suite(
        case("relu", [5000]),
        case("relu", [5000], dtype="float64"),
        case("relu", [2**28 + 1]),
        case("add", [300, 300], [300], name="=1+1"),
        case("add", [300, 300], [300], mode="dynamic"),
        strided,
    )
    ran = farm("profile --json --csv out/summary.csv", suite)
    small, lacking, huge, static, dynamic, transposed = ran.json["cases"]
    assert ran.status == 0
    assert (lacking["time_us"], lacking["status"]) == (None, "unsupported")
    assert small["time_us"] == opsnn.profile("relu", [("float16", [5000])], {})["time_us"]
    assert (huge["bytes_moved"], ran.json["costliest"][0]) == (4 * (2**28 + 1), 2)
    assert (static["launches"], dynamic["launches"], transposed["launches"]) == (1, 2, 2)
    rows = list(csv.DictReader(Path("out/summary.csv").read_text().splitlines()))
    assert int(rows[0]["aiv_total_cycles"]) > 0 and rows[0]["aic_total_cycles"] == "0"
    assert [row["Op Name"] for row in rows] == ["relu", "relu", "'=1+1", "add", "relu"]
    assert float(rows[1]["aiv_mte2_ratio"]) == pytest.approx(huge["busy"]["mte2"], abs=1e-4)


def test_the_trace_is_of_the_costliest_case_and_spans_its_time(farm):
    ran = farm(
        "profile --trace trace.json", write_suite(case("relu", [9]), case("matmul", [512, 17], [17, 512]))
    )
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert ran.out.startswith("1. matmul")
    assert {"cube 0", "mte1", "fixpipe"} <= {event["args"]["name"] for event in events if event["ph"] == "M"}
    time_us = opsnn.profile("matmul", [("float16", [512, 17]), ("float16", [17, 512])], {})["time_us"]
    assert (
        0.9 * time_us < max(event["ts"] + event["dur"] for event in events if event["ph"] == "X") <= time_us
    )


def test_nothing_to_time_is_no_success(farm, adapter):
    suite = write_suite(case("relu", [5], dtype="float64"))
    assert farm("profile", suite).status == 3
    refused = farm("profile", suite, "--lib", adapter())
    assert (refused.status, "no profile()" in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("op", "shapes", "tiling", "words"),
    [
        ("relu", [[10]], {}, ["bound by launch cost"]),
        ("relu", [[2**24]], {}, ["bound by memory"]),
        ("gelu", [[2**22]], {}, ["bound by the vector unit"]),
        (
            "sigmoid",
            [[2**20]],
            {"slots": 1, "cores": 4},
            ["bound by", "no overlap", "too few cores: 4 of 48"],
        ),
        ("relu", [[2**18]], {"tile": 64}, ["bound by the scalar pipe", "small copies"]),
    ],
)
def test_diagnosis(op, shapes, tiling, words):
    opsnn.configure({"tiling": tiling})
    report = opsnn.profile(op, [("float16", shape) for shape in shapes], {})
    opsnn.configure({})
    said = figures(read_report(report), chips.read_chip("910b2"))["diagnosis"]
    assert len(said) == len(words), said
    assert all(map(str.startswith, said, words)), said


def test_diagnosis_of_padding_in_the_cube():
    report = opsnn.profile("matmul", [("float16", [4096, 17]), ("float16", [17, 2048])], {})
    assert figures(read_report(report), chips.read_chip("910b2"))["diagnosis"][-1].startswith(
        "padding: only 53%"
    )


def test_diagnosis_of_ragged_copies_and_an_uneven_split():
    report = opsnn.profile("gelu", [("float16", [2**22])], {})
    report |= {"bus_bytes": 2 * report["bus_bytes"], "mean_core_cycles": report["mean_core_cycles"] // 2}
    said = figures(read_report(report), chips.read_chip("910b2"))["diagnosis"]
    assert [sentence.split(":")[0] for sentence in said[1:]] == ["unaligned", "uneven split"]


def test_tune_finds_a_gain_that_the_library_then_shows(farm):
    ran = farm("tune --json", write_suite(case("gelu", [20000])))
    [tuned] = ran.json["cases"]
    assert (ran.status, tuned["check"], tuned["gain"] > 0.05) == (0, "pass", True)
    opsnn.configure({"tiling": tuned["tiling"]})
    report = opsnn.profile("gelu", [("float16", [20000])], {})
    opsnn.configure({})
    assert report["time_us"] == tuned["time_us"]


def test_tune_never_recommends_a_tiling_that_gives_wrong_values(farm):
    shutil.copytree(Path(opsnn.__file__).parent, "mine/opsnn")
    with Path("mine/opsnn/__init__.py").open("a") as file:
        file.write(
            "sound = prepare\n"
            "def prepare(*arguments):\n"
            "    faulty = lambda outputs: [y + (last_report()['vector_cores'] > 5) for y in outputs]\n"
            "    return lambda inputs: faulty(sound(*arguments)(inputs))\n"
        )
    ran = farm("tune --lib mine", write_suite(case("gelu", [20000])))
    assert ran.status == 1
    assert "the library's own" in ran.out
    assert ": wrong: " in ran.out


def test_a_projects_own_operators_can_be_profiled(farm, adapter, tmp_path):
    adapter(name="p/adapter.py", extra="def profile(op, signature, attrs): return {'time_us': 2.5}")
    (tmp_path / "p/mine.py").write_text("from cases import golden\n@golden\ndef twice(x): return 2 * x\n")
    (tmp_path / "p/farm.toml").write_text('specs = ["mine.py"]')
    ran = farm("profile --lib p --op twice --cases 1 --max-elements 9 --json")
    assert [one["time_us"] for one in ran.json["cases"]] == [2.5]


def test_diagnosis_gives_the_share_of_each_loss_and_names_waits_only_where_pipes_idle():
    counts = {"cycles": 1100, "launch_cycles": 100, "core_cycles": 48_000, "vector_cores": 48, "launches": 1}
    counts |= {"mean_core_cycles": 1000, "bank_conflict_cycles": 12_000, "tiling_cycles": 480}
    counts |= {"result_wait_cycles": 24_000}

    def said(vector_cycles):
        report = read_report(counts | {"pipes": {"vector": vector_cycles}})
        return [line.split(";")[0] for line in figures(report, chips.read_chip("910b2"))["diagnosis"][1:]]

    assert said(950) == ["bank conflicts: 25% of the time"]
    assert said(500) == [
        "bank conflicts: 25% of the time",
        "the scalar pipe waits for results: 50% of the time",
    ]


def test_diagnosis_does_not_ask_for_more_cores_and_for_fewer():
    counts = {"cycles": 1100, "launch_cycles": 100, "core_cycles": 8000, "mean_core_cycles": 1000}
    report = read_report(counts | {"vector_cores": 8, "tiling_cycles": 4000, "pipes": {"vector": 450}})
    [_, advice] = figures(report, chips.read_chip("910b2"))["diagnosis"]
    assert advice == "reading tiling data: 50% of the time; make it smaller, or use fewer cores"
