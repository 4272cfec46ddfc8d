"""Each finished run's results by operator."""

import math
from collections import Counter, defaultdict
from typing import Any

from sqlmodel import col, select

from farm import statuses
from farm.store.database import Store
from farm.store.tables import Run, Summary, Version


def finished(store: Store) -> list[tuple[Run, Version]]:
    query = select(Run, Version).join(Version).where(Run.state == "done").order_by(col(Run.id).desc())
    with store.read() as session:
        return list(session.exec(query))


def by_operator(store: Store, run: Run) -> list[dict[str, Any]]:
    parts = defaultdict(list)
    with store.read() as session:
        for summary in session.exec(select(Summary).filter_by(run_id=run.id)):
            parts[summary.op].append(summary)
    return [_row(op, parts[op]) for op in sorted(parts)]


def _row(op: str, parts: list[Summary]) -> dict[str, Any]:
    counts = sum((Counter(part.counts) for part in parts), Counter[str]())
    timed = [part.measures for part in parts if part.measures["timed"]]
    logs = sum(one["timed"] * math.log(one["time_us"]) for one in timed)
    return {
        "operator": op,
        "dtypes checked": ", ".join(part.dtype for part in parts if statuses.checked(part.counts)),
        "pass rate, %": 100 * counts["pass"] / statuses.checked(counts) if statuses.checked(counts) else None,
        "failing": statuses.failed(counts),
        "not checked": statuses.unchecked(counts),
        "simulated µs": math.exp(logs / sum(one["timed"] for one in timed)) if timed else None,
    }
