"""A version's cases as a table, and two versions' cases side by side."""

import zlib

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sqlmodel import col, select

from farm.history.versions import VersionResults
from farm.results.statuses import CODE, FAILING, STATUSES, UNCHECKED
from farm.store.packed import PIPES, ROW, WORD_COLUMNS, Results
from farm.store.tables import Failure, Record
from farm.triage.changes import SLOWER, SLOWER_WHEN_MENDED, changes_between, needs_more_memory

TIMES = ["time_us", "peak_bytes", *PIPES]
# Where two runs disagree on a case, the later of these holds.
_GRAVITY = np.array([(*UNCHECKED, "pass", "waived", *FAILING).index(status) for status in STATUSES])


def having(status: "pd.Series[int]", *names: str) -> NDArray[np.bool_]:
    return np.isin(status.to_numpy(), [CODE[name] for name in names])


def salt(setting: str) -> int:
    """Mixed into a key, it keeps apart the results of one case on two chips or two simulators."""
    return zlib.crc32(setting.encode())


def all_results(tested: VersionResults, op: str | None = None) -> pd.DataFrame:
    """A row for each result of the runs that speak for a version, pruned runs aside."""
    wanted = {
        (run, name)
        for name, runs in tested.outlines.comparable.items()
        for run in runs
        if op in (None, name) and not tested.done[run].pruned
    }
    query = select(Record.run_id, Record.op, Record.replayed, Record.packed)
    query = query.where(col(Record.run_id).in_({run for run, _ in wanted}))
    query = query.order_by(col(Record.run_id).desc(), col(Record.task_id))
    with tested.store.read() as session:
        found = session.exec(query if op is None else query.where(Record.op == op)).all()
    records = [record for record in found if record[:2] in wanted]
    parts = [Results.unpack(record[3]) for record in records]
    joined, lengths = Results.joined(parts), [len(part) for part in parts]
    runs, ops = [tested.done[record[0]] for record in records], pd.Categorical([one[1] for one in records])

    def each(values: list[int]) -> NDArray[np.int64]:
        return np.repeat(np.array(values, np.int64), lengths)

    words = pd.CategoricalDtype(pd.Index(joined.words, dtype=object))
    table = pd.DataFrame(
        {name: joined.rows[name] for name in ROW.names or ()}
        | {name: pd.Categorical.from_codes(joined.rows[name], dtype=words) for name in WORD_COLUMNS}
        | {
            "op": ops.repeat(lengths),
            "run": each([run.id for run in runs]),
            "replayed": each([record[2] for record in records]).astype(bool),
            "on_chip": joined.rows["key"] ^ each([salt(run.chip) for run in runs]),
            "on_simulator": joined.rows["key"] ^ each([salt(run.fingerprint) for run in runs]),
        }
    )
    return table.assign(unwaived=_unwaived(tested, table))


def _unwaived(tested: VersionResults, table: pd.DataFrame) -> NDArray[np.uint8]:
    """The status codes, with how it failed in place of `waived`."""
    codes, waived = table["status"].to_numpy(np.uint8, copy=True), having(table["status"], "waived")
    if waived.any():
        runs, ops, keys = (table.loc[waived, name].tolist() for name in ("run", "op", "key"))
        query = select(Failure.run_id, Failure.key, Failure.status)
        query = query.where(col(Failure.run_id).in_(set(runs)), col(Failure.op).in_(set(ops)))
        with tested.store.read() as session:
            failed = {(run, key): CODE[status] for run, key, status in session.exec(query)}
        codes[waived] = [failed[one] for one in zip(runs, keys, strict=True)]
    return codes


def one_per_case(table: pd.DataFrame) -> pd.DataFrame:
    """Each case once on each chip, with its worst result."""
    if table["on_chip"].is_unique:
        return table
    order = np.lexsort((table["replayed"], -_GRAVITY[table["status"]]))
    return table.iloc[order].drop_duplicates("on_chip").sort_index()


def is_timed(table: pd.DataFrame) -> "pd.Series[bool]":
    return (table["time_us"] > 0) & having(table["status"], "pass")


def _timed(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[is_timed(table), ["on_chip", "on_simulator", *TIMES]]


def _as_old(table: pd.DataFrame, key: str, columns: list[str]) -> pd.DataFrame:
    return table[[key, *columns]].rename(columns={name: f"old_{name}" for name in columns})


def side_by_side(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Of two tables from `all_results`: the new cases that the old has too, with `old_` columns.

    Times are there only where both passed under one simulator.
    """
    before = _as_old(one_per_case(old), "on_chip", ["run", "status", "unwaived", "share", "wall_us"])
    times = _timed(new).merge(_as_old(_timed(old), "on_simulator", TIMES), on="on_simulator")
    times = times.drop_duplicates("on_chip").drop(columns="on_simulator")
    pairs = one_per_case(new).drop(columns=TIMES).merge(before, on="on_chip").merge(times, "left", "on_chip")
    passing = having(pairs["status"], "pass") & having(pairs["old_status"], "pass")
    ratio = (pairs["time_us"].astype(float) / pairs["old_time_us"]).where(passing)
    changed = changes_between(pairs["old_unwaived"].to_numpy(int), pairs["status"].to_numpy(int))
    mended = pairs["op"].isin(pairs.loc[changed["fixed"] & ~pairs["replayed"], "op"].unique())
    return pairs.assign(
        **changed,
        passing=passing,
        ratio=ratio,
        slower=ratio >= np.where(mended, SLOWER_WHEN_MENDED, SLOWER),
        faster=ratio <= 1 / SLOWER,
        larger=needs_more_memory(pairs["old_peak_bytes"], pairs["peak_bytes"]) & passing,
    )
