"""The report as CSV: a row for each case, with the columns that TTK's users read."""

import csv
import math
from collections.abc import Iterator
from typing import TextIO

from farm.hosting import use_specs_of
from farm.reports.text import spreadsheet_text
from farm.results.statuses import STATUSES, UNCHECKED, Status
from farm.store import failures, results, runs
from farm.store.database import Store
from farm.store.shards import Shard, result_key

COLUMNS = (
    *("testcase_name", "op_name", "precision_status", "status", "reason", "error_share", "simulated_time_us"),
    *("input_shapes", "input_dtypes", "attributes", "mode", "rule", "source"),
)


def _precision_status(status: str) -> str:
    """Only a case that was checked and passed says PASS, which is all that ops-nn's CI looks for."""
    return "PASS" if status == Status.PASS else status.upper() if status in UNCHECKED else "FAIL"


def _number(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.6g}"


def _rows(store: Store, run_id: int) -> Iterator[list[str]]:
    run = runs.require_cases(runs.get(store, run_id))
    use_specs_of(run)
    # Shards are cut by operator, so listed cases are put back into their files' order.
    listed: dict[int, list[str]] = {}
    for task, stored in results.shards_of(store, run):
        shard = Shard.from_task(task)
        if shard.replayed:
            continue
        failed = failures.by_key(store, run.id, task.op, stored.rows["key"].tolist())
        notes, dtypes = stored.text("note"), stored.text("dtype")
        for index, (case, row) in enumerate(zip(shard.cases(), stored.rows, strict=True)):
            status, key = STATUSES[row["status"]], int(row["key"])
            cells = [case.name or f"{case.op}_{key:016x}", case.op, _precision_status(status), status]
            cells += [
                failed[key].message if key in failed else notes[index],
                _number(row["error_ratio"]),
                _number(row["time_us"]),
            ]
            # A later generator may make another case at this place, whose description would mislead.
            if shard.listed or result_key(case) == key:
                shapes, types = (
                    zip(*((one.shape, one.dtype) for one in case.tensors), strict=True)
                    if case.tensors
                    else ((), ())
                )
                cells += [
                    str(shapes),
                    str(types),
                    str(case.attrs),
                    case.mode,
                    case.rule.name if case.rule else "default",
                    case.source,
                ]
            else:
                cells += ["", dtypes[index], "", "", "", ""]
            if shard.listed:
                listed[shard.listed[index][0]] = cells
            else:
                yield cells
    yield from (listed[place] for place in sorted(listed))


def write_csv(store: Store, run_id: int, file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow(COLUMNS)
    writer.writerows([spreadsheet_text(cell) for cell in row] for row in _rows(store, run_id))
