"""Reads a timing report: the shares that follow from it, and in words what holds the call back."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from farm.host.report import Report

MEMORY_PIPES = ("mte2", "mte3", "fixpipe")
UNITS = {
    "vector": "the vector unit",
    "cube": "the cube",
    "scalar": "the scalar pipe",
    "mte1": "loads into the cube",
}
SMALL_COPY_BYTES = 1024
# A launch waits this share of its time when its traffic alone would take as long as its work.
SATURATED = 0.16
NOTICEABLE = 0.1
# Counts of cycles, summed over the cores, with what each was spent on and what would save it.
LOSSES = {
    "tiling_cycles": ("reading tiling data", "make it smaller, or use fewer cores"),
    "code_fetch_cycles": ("fetching code", "use fewer cores for so little work"),
    "unaligned_row_cycles": ("copying rows that end inside a block", "copy neighbouring rows as one"),
    "bank_conflict_cycles": ("bank conflicts", "avoid block strides that are multiples of 4"),
}
WORSE_WITH_MORE_CORES = ("tiling_cycles", "code_fetch_cycles")
# As LOSSES, for waits of the scalar pipe. They lose time only while the other pipes are idle.
WAITS = {
    "result_wait_cycles": ("the scalar pipe waits for results", "keep them in UB, or fetch many at once"),
    "full_queue_cycles": ("issue queues are full", "issue the next copy before a long run of instructions"),
}


def figures(report: Report, chip: Mapping[str, Any]) -> dict[str, Any]:
    """Shares are of the cycles after launch costs. A library's own report may lack any count."""
    count = defaultdict[str, Any](int, report.to_json())
    working = count["cycles"] - count["launch_cycles"]
    shares = {
        name: {pipe: cycles / working if working else 0.0 for pipe, cycles in by_pipe.items()}
        for name, by_pipe in (("busy", report.pipes), ("stalled", report.stalls))
    }
    derived = shares | {
        "cube_use": count["useful_macs"] / count["issued_macs"] if count["issued_macs"] else None,
        "bytes_moved": count["bytes_read"] + count["bytes_written"],
    }
    return derived | {"diagnosis": list(_diagnose(count | derived, working, chip))}


def _share(count: Mapping[str, Any], name: str, working: int) -> float:
    """Of a core's time. Two pipes may lose the same cycles, so it is capped."""
    for_each_core = count[name] * count["mean_core_cycles"] / (count["core_cycles"] or 1)
    return float(min(1, for_each_core / working))


def _diagnose(count: Mapping[str, Any], working: int, chip: Mapping[str, Any]) -> Iterator[str]:
    if not working or not count["busy"]:
        return
    busy, moved = count["busy"], count["bytes_moved"]
    busiest = max(busy, key=busy.__getitem__)
    kind = "cube_cores" if count["cube_cores"] else "vector_cores"
    many_copies = count["copies"] > 8 * (count["vector_cores"] + count["cube_cores"])
    if count["launch_cycles"] > working:
        share = count["launch_cycles"] / count["cycles"]
        yield f"bound by launch cost: starting kernels takes {share:.0%} of the time"
        return
    saturated = count["memory_wait_cycles"] + count["l2_wait_cycles"] > SATURATED * working
    if saturated and count["l2_wait_cycles"] > count["memory_wait_cycles"]:
        yield f"bound by L2: the cores move {moved / 1e6:,.0f} MB, at its full bandwidth"
    elif saturated:
        yield f"bound by memory: {count['memory_bytes'] / 1e6:,.0f} MB pass L2, at the chip's full bandwidth"
    elif busy[busiest] < 0.4:
        yield f"bound by waiting: even the {busiest} pipe is busy only {busy[busiest]:.0%} of the time"
    elif busiest in MEMORY_PIPES:
        yield f"bound by memory: the {busiest} pipe is busy {busy[busiest]:.0%} of the time"
    else:
        yield f"bound by {UNITS.get(busiest, busiest)}: it is busy {busy[busiest]:.0%} of the time"
    together = sum(share for pipe, share in busy.items() if pipe != "scalar")
    could_overlap = count["launches"] == 1 and not saturated
    if many_copies and moved < SMALL_COPY_BYTES * count["copies"]:
        yield f"small copies: {moved // count['copies']} bytes each on average; use larger tiles"
    elif many_copies and could_overlap and busy[busiest] < 0.8 and together < 1.25:
        yield "no overlap: copying and computing take turns; give the queues more slots"
    if moved and count["bus_bytes"] > 1.25 * moved:
        yield f"unaligned: copies take {count['bus_bytes'] / moved:.1f} times their bytes on the bus"
    pipes_idle = together < 1.25 and busy[busiest] < 0.8 and not saturated
    for name, (what, remedy) in (LOSSES | WAITS if pipes_idle else LOSSES).items():
        if (lost := _share(count, name, working)) > NOTICEABLE:
            yield f"{what}: {lost:.0%} of the time; {remedy}"
    starts_slowly = any(_share(count, name, working) > NOTICEABLE for name in WORSE_WITH_MORE_CORES)
    if 0 < count[kind] <= chip[kind] / 2 and not starts_slowly:
        yield f"too few cores: {count[kind]} of {chip[kind]}"
    mixed = count["vector_cores"] and count["cube_cores"]  # the two kinds are not meant to do equal work
    if not mixed and count["slowest_core_cycles"] > 1.3 * count["mean_core_cycles"]:
        excess = count["slowest_core_cycles"] / count["mean_core_cycles"]
        yield f"uneven split: the slowest core takes {excess:.1f} times the mean"
    if count["cube_use"] is not None and count["cube_use"] < 0.75:
        yield f"padding: only {count['cube_use']:.0%} of the cube's work is on real elements"
