"""Writes and reads what became of a run's cases."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import select as select_columns
from sqlmodel import Session, col, insert, select

from farm.results.statuses import UNCHECKED, Counts, in_order
from farm.store.database import Store
from farm.store.packed import Results
from farm.store.tables import Failure, Record, Run, Task

PART_CASES = 50_000
TOPICS_KEPT = 100

# By run id, the operators to read; None for all.
RunsRead = Mapping[int, Collection[str] | None]


@dataclass(frozen=True)
class ShardResults:
    results: Results
    # Columns of Failure.
    failures: list[dict[str, Any]]
    replayed: bool
    doubts: Mapping[str, str] = field(default_factory=dict)
    remarks: Mapping[str, str] = field(default_factory=dict)


def write(session: Session, run: Run, task: Task, shard: ShardResults) -> None:
    counts = shard.results.counts()
    common = {"run_id": run.id, "op": task.op, "replayed": shard.replayed}
    record = {"task_id": task.id, "place": task.place, "counts": counts, "packed": shard.results.pack()}
    session.connection().execute(insert(Record), record | common)
    if shard.failures:
        session.connection().execute(insert(Failure), [failure | common for failure in shard.failures])
    if not shard.replayed:
        run.counts = in_order(Counter(run.counts) + Counter(counts))
    if shard.doubts or shard.remarks:
        run.doubts, run.remarks = _merged(run.doubts, shard.doubts), _merged(run.remarks, shard.remarks)


def _merged(known: Mapping[str, str], more: Mapping[str, str]) -> dict[str, str]:
    """One text for each topic, whatever order the shards end in."""
    first = dict(sorted([*known.items(), *more.items()], reverse=True))
    return dict(sorted(first.items())[:TOPICS_KEPT])


def mark_waived(session: Session, run: Run, op: str, keys: Collection[int]) -> None:
    for record in session.exec(select(Record).filter_by(run_id=run.id, op=op)):
        results = Results.unpack(record.packed)
        results.waive(keys)
        if not record.replayed:
            run.counts = in_order(Counter(run.counts) - Counter(record.counts) + Counter(results.counts()))
        record.counts, record.packed = results.counts(), results.pack()


def _of(runs: RunsRead, *columns: Any) -> Any:
    return select_columns(col(Record.run_id), col(Record.op), *columns).where(col(Record.run_id).in_(runs))


def _is_read(runs: RunsRead, run_id: int, op: str) -> bool:
    return (ops := runs[run_id]) is None or op in ops


def counts_by_op(store: Store, runs: RunsRead, *, replayed: bool = False) -> dict[str, Counts]:
    totals: dict[str, Counter[str]] = {}
    with store.read() as session:
        for run_id, op, counts in session.exec(_of(runs, Record.counts).filter_by(replayed=replayed)):
            if _is_read(runs, run_id, op):
                totals.setdefault(op, Counter()).update(counts)
    return {op: in_order(totals[op]) for op in sorted(totals)}


def ops_of(store: Store, run_id: int) -> list[str]:
    with store.read() as session:
        return sorted(session.exec(select(Record.op).filter_by(run_id=run_id).distinct()))


def of_op(store: Store, run_id: int, op: str) -> Results:
    return Results.joined(parts_of_op(store, run_id, op))


def parts_of_op(store: Store, run_id: int, op: str) -> Iterator[Results]:
    """Without replays, in parts of about PART_CASES cases, so that any run is read in the same memory."""
    own = {"run_id": run_id, "op": op, "replayed": False}
    with store.read() as session:
        sizes = session.exec(select(Record.place, Record.counts).filter_by(**own).order_by(col(Record.place)))
        parts: dict[int, list[int]] = {}
        before = 0
        for place, counts in sizes:
            parts.setdefault(before // PART_CASES, []).append(place)
            before += sum(counts.values())
    for places in parts.values():
        query = select(Record.packed).filter_by(**own).where(col(Record.place).between(places[0], places[-1]))
        with store.read() as session:
            packed = session.exec(query.order_by(col(Record.place))).all()
        yield Results.joined(map(Results.unpack, packed))


def unchecked_reasons(store: Store, runs: RunsRead) -> Counter[tuple[str, str, str]]:
    """How many cases were not checked, by operator, status and reason."""
    query = _of(runs, Record.counts, Record.packed).filter_by(replayed=False).execution_options(yield_per=100)
    reasons: Counter[tuple[str, str, str]] = Counter()
    with store.read() as session:
        for run_id, op, counts, packed in session.exec(query):
            if _is_read(runs, run_id, op) and (present := [one for one in UNCHECKED if counts.get(one)]):
                shard = Results.unpack(packed)
                for status in present:
                    reasons.update((op, status, note) for note in shard[shard.having(status)].text("note"))
    return Counter(dict(sorted(reasons.items())))


def start_of_op(store: Store, run_id: int, op: str) -> Results:
    """The first PART_CASES cases, where a sample will do."""
    return next(parts_of_op(store, run_id, op), Results.joined([]))[:PART_CASES]


def shards_of(store: Store, run: Run, op: str | None = None) -> Iterator[tuple[Task, Results]]:
    """Each completed shard with its results, which are in the order of its cases."""
    query = select(Record.task_id).filter_by(run_id=run.id).order_by(col(Record.place))
    with store.read() as session:
        task_ids = session.exec(query if op is None else query.filter_by(op=op)).all()
    for task_id in task_ids:
        with store.read() as session:
            task, record = session.get_one(Task, task_id), session.get_one(Record, (run.id, task_id))
        yield task, Results.unpack(record.packed)
