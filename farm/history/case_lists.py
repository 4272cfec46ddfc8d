"""The cases behind a cell, a count or a point."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sqlmodel import col, select

from cases import Case
from farm.compare.pairs import SLOWER, pair_operators, slowdown_limit
from farm.compare.result_sets import NO_CASES, CaseTable
from farm.compare.version_results import VersionResults
from farm.history.coverage import operators
from farm.results.statuses import CODE, FAILING, STATUSES, UNCHECKED, Change
from farm.store.packed import CELL, ROW, WORD_COLUMNS
from farm.store.stored_cases import cases_with
from farm.store.tables import Failure

STATUS_GROUPS = {"failing": FAILING, "not checked": UNCHECKED} | {status: (status,) for status in STATUSES}
CHANGES: dict[str, str] = {
    Change.NEW: "newly failing",
    Change.KNOWN: "still failing",
    Change.FIXED: "fixed",
    Change.LOST: "no longer supported",
    Change.GAINED: "newly supported",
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
    error_ratio: float
    time_us: float
    old_status: str | None
    old_run: int | None
    ratio: float


def _frame(table: CaseTable) -> pd.DataFrame:
    rows, words = table.results.rows, pd.CategoricalDtype(pd.Index(table.results.words, dtype=object))
    return pd.DataFrame(
        {name: rows[name] for name in ROW.names or ()}
        | {name: pd.Categorical.from_codes(rows[name], dtype=words) for name in WORD_COLUMNS}
        | {"run": table.origins["run"]}
    )


def _own_cases(tested: VersionResults, op: str) -> pd.DataFrame:
    table = tested.result_set().only(op).tables([op]).get(op, NO_CASES).one_per_case()
    return _frame(table[~table.origins["replayed"]])


def _shared_cases(new: VersionResults, old: VersionResults, op: str) -> pd.DataFrame:
    """With the old version's columns under `old_`, and a column for each of CHANGES."""
    _, pairs = next(pair_operators(old.result_set().only(op), new.result_set(old.done).only(op)))
    parts = [
        _frame(part.new)
        .join(_frame(part.old).add_prefix("old_"))
        .assign(
            **{str(change): mask for change, mask in part.changes.items()},
            ratio=part.time_ratios,
            larger=part.needs_more_memory,
        )
        for part in pairs
    ]
    table = pd.concat(parts, ignore_index=True)
    limit = slowdown_limit(int(table[Change.FIXED].sum()))
    return table.assign(slower=table["ratio"] >= limit, faster=table["ratio"] <= 1 / SLOWER)


def having(status: "pd.Series[int]", *names: str) -> NDArray[np.bool_]:
    return np.isin(status.to_numpy(), [CODE[name] for name in names])


def table_of(tested: VersionResults, op: str, old: VersionResults | None = None) -> pd.DataFrame:
    """One operator's cases, new failures and then other failures first. With `old`, those that it has too."""
    table = _own_cases(tested, op) if old is None else _shared_cases(tested, old, op)
    severity = table["error_ratio" if old is None else "ratio"].fillna(0)
    keys: list[Any] = [  # The last decides first.
        -table["time_us"].fillna(0),
        -severity,
        having(table["status"], *UNCHECKED),
        ~having(table["status"], *FAILING),
        *([] if old is None else [~table[Change.NEW]]),
    ]
    return table.iloc[np.lexsort(keys)]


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
            row["error_ratio"],
            row["time_us"],
            STATUSES[row["old_status"]] if "old_status" in row else None,
            row.get("old_run"),
            row.get("ratio", np.nan),
        )

    return [listed(row) for row in table.to_dict("records")]
