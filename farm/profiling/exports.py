"""Profiles in the formats of other tools: a Perfetto trace, and a CSV with msprof's column names."""

import csv
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from farm.host.report import Report
from farm.profiling.measuring import Profile
from farm.reports.text import spreadsheet_text

MSPROF_PIPES = {
    "vector": "vec",
    "cube": "mac",
    "scalar": "scalar",
    "mte1": "mte1",
    "mte2": "mte2",
    "mte3": "mte3",
    "fixpipe": "fixpipe",
}
CORE_PIPES = {
    "aic": ("cube", "scalar", "mte1", "mte2", "mte3", "fixpipe"),
    "aiv": ("vector", "scalar", "mte2", "mte3"),
}
PIPE_COLUMNS = {
    (core, pipe): f"{core}_{MSPROF_PIPES[pipe]}" for core, pipes in CORE_PIPES.items() for pipe in pipes
}
COLUMNS = (
    *(
        "Op Name",
        "OP Type",
        "Task Type",
        "Task Start Time(us)",
        "Task Duration(us)",
        "Block Num",
        "Mix Block Num",
    ),
    *(
        "Input Shapes",
        "Input Data Types",
        "Input Formats",
    ),
    *("aicore_time(us)", "aic_total_cycles", "aiv_time(us)", "aiv_total_cycles"),
    *(f"{name}_{unit}" for name in PIPE_COLUMNS.values() for unit in ("time(us)", "ratio")),
    *("cube_utilization(%)", "memory_bound"),
)


def _us_per_cycle(report: Report) -> float:
    return (report.time_us or 0) / (report.cycles or 1)


def perfetto(profile: Profile) -> dict[str, Any]:
    """Chrome's trace format: a process for each core, and a thread for each of its pipes."""
    report = profile.report
    us_per_cycle = _us_per_cycle(report)
    cores: dict[str, int] = {}
    lanes: dict[tuple[int, str], int] = {}
    events = []
    for step in report.trace or ():
        core = cores.setdefault(step.core, len(cores) + 1)
        lane = lanes.setdefault((core, step.pipe), len(lanes) + 1)
        span = {"ts": step.start * us_per_cycle, "dur": step.cycles * us_per_cycle}
        events.append(
            {"ph": "X", "name": step.instruction, "pid": core, "tid": lane, "args": {"line": step.line}}
            | span
        )
    names = [{"name": "process_name", "pid": core, "args": {"name": name}} for name, core in cores.items()]
    names += [
        {"name": "thread_name", "pid": core, "tid": lane, "args": {"name": pipe}}
        for (core, pipe), lane in lanes.items()
    ]
    return {
        "traceEvents": [*({"ph": "M"} | name for name in names), *events],
        "displayTimeUnit": "ns",
        "otherData": {"case": profile.case.describe(), "times": "modelled"},
    }


def write_msprof_csv(profiles: Iterable[Profile], file: TextIO) -> None:
    """A row for each case that has a time, as if they ran one after another."""
    writer = csv.DictWriter(file, COLUMNS, restval="N/A")
    writer.writeheader()
    start = 0.0
    for profile in profiles:
        if profile.time_us is not None:
            cells = {"Task Start Time(us)": start, **_describe(profile), **dict(_measures(profile.report))}
            writer.writerow(
                {name: round(cell, 4) if isinstance(cell, float) else cell for name, cell in cells.items()}
            )
            start += profile.time_us


def _describe(profile: Profile) -> dict[str, str]:
    case = profile.case
    cells = {
        "Op Name": case.name or case.op,
        "OP Type": case.op,
        "Input Shapes": ";".join(",".join(map(str, tensor.shape)) for tensor in case.tensors),
        "Input Data Types": ";".join(tensor.dtype for tensor in case.tensors),
        "Input Formats": ";".join(tensor.format or "ND" for tensor in case.tensors),
    }
    return {name: spreadsheet_text(text) for name, text in cells.items()}


def _measures(report: Report) -> Iterator[tuple[str, str | float | None]]:
    cubes, vectors, pipes = report.count("cube_cores"), report.count("vector_cores"), report.pipes
    yield "Task Type", "MIX_AIC" if cubes and vectors else "AI_CORE" if cubes else "AI_VECTOR_CORE"
    yield "Task Duration(us)", report.time_us
    yield "Block Num", cubes or vectors
    yield "Mix Block Num", vectors if cubes else 0
    working = (report.cycles or 0) - report.count("launch_cycles")
    if not working:
        return
    us_per_cycle = _us_per_cycle(report)
    # The report has one sum over all cores, which a launch on both kinds divides by their numbers.
    core_cycles, cube_share = report.count("core_cycles") or working, cubes and cubes / (cubes + vectors)
    yield "aic_total_cycles", round(core_cycles * cube_share)
    yield "aiv_total_cycles", round(core_cycles * (1 - cube_share))
    yield "aicore_time(us)", working * us_per_cycle * bool(cubes)
    yield "aiv_time(us)", working * us_per_cycle * bool(vectors)
    for (core, pipe), name in PIPE_COLUMNS.items():
        # A pipe that both kinds of core have goes under the cube's, where there is one.
        cycles = pipes.get(pipe, 0) if pipe == "vector" or (core == "aic") == bool(cubes) else 0
        yield f"{name}_time(us)", cycles * us_per_cycle
        yield f"{name}_ratio", cycles / working
    yield "cube_utilization(%)", 100 * pipes.get("cube", 0) / working
    if computing := max(pipes.get("cube", 0), pipes.get("vector", 0)):
        yield "memory_bound", pipes.get("mte2", 0) / computing
