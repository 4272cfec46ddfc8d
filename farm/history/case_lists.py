"""The cases behind a cell, a count or a point."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sqlmodel import col, select

from cases import Case
from farm.history.case_tables import all_results, having, one_per_case, side_by_side
from farm.history.coverage import operators
from farm.history.versions import VersionResults
from farm.results.statuses import FAILING, STATUSES, UNCHECKED
from farm.store.packed import CELL
from farm.store.tables import Failure
from farm.triage.sampling import cases_with

STATUS_GROUPS = {"failing": FAILING, "not checked": UNCHECKED} | {status: (status,) for status in STATUSES}
CHANGES = {
    "new": "newly failing",
    "known": "still failing",
    "fixed": "fixed",
    "lost": "no longer supported",
    "gained": "newly supported",
    "slower": "slower",
    "faster": "faster",
    "larger": "more memory",
}


@dataclass
class Listed:
    key: int
    run: int
    # None if today's generator no longer makes it, or if it is of the user's own operator.
    case: Case | None
    cell: list[str]
    status: str
    message: str
    share: float
    time_us: float
    wall_us: float
    old_status: str | None
    old_run: int | None
    ratio: float


def table_of(tested: VersionResults, op: str, old: VersionResults | None = None) -> pd.DataFrame:
    """One operator's cases, failures first. With `old`, those that it has too."""
    table = all_results(tested, op)
    table = one_per_case(table) if old is None else side_by_side(all_results(old, op), table)
    table = table[~table["replayed"]]
    severity = table["share" if old is None else "ratio"].fillna(0)
    return table.iloc[
        np.lexsort(
            (
                -table["time_us"].fillna(0),
                -severity,
                having(table["status"], *UNCHECKED),
                ~having(table["status"], *FAILING),
            )
        )
    ]


def filtered(table: pd.DataFrame, wanted: Mapping[str, str]) -> pd.DataFrame:
    """`wanted` may name a class for each side of a cell, a `status`, a `change`, and a case's `key`."""
    for name, value in wanted.items():
        if name in CELL:
            table = table[table[name] == value]
        elif name == "status":
            table = table[having(table["status"], *STATUS_GROUPS[value])]
        elif name == "change":
            table = table[table[value]]
        elif name == "key":
            table = table[table["key"].astype(str) == value]
    return table


def described(tested: VersionResults, op: str, table: pd.DataFrame) -> list[Listed]:
    """A screenful of rows, with their descriptions and messages."""
    keys = {run: set(table.loc[table["run"] == run, "key"].tolist()) for run in set(table["run"].tolist())}
    query = select(Failure).where(col(Failure.run_id).in_(keys), Failure.op == op)
    with tested.store.read() as session:
        failures = session.exec(query.where(col(Failure.key).in_(table["key"].tolist()))).all()
    messages = {(one.run_id, one.key): one.message for one in failures}
    known = {one.key: Case.from_json(one.case) for one in failures}
    # Making a case of the user's own operator again would run the user's spec.
    for run in keys if op in operators() else ():
        known |= cases_with(tested.store, tested.done[run], op, keys[run] - known.keys(), len(table))

    def listed(row: Mapping[Any, Any]) -> Listed:
        return Listed(
            row["key"],
            row["run"],
            known.get(row["key"]),
            [row[side] for side in CELL],
            STATUSES[row["status"]],
            messages.get((row["run"], row["key"]), row["note"]),
            row["share"],
            row["time_us"],
            row["wall_us"],
            STATUSES[row["old_status"]] if "old_status" in row else None,
            row.get("old_run"),
            row.get("ratio", np.nan),
        )

    return [listed(row) for row in table.to_dict("records")]
