"""Writes and reads what became of a run's cases."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import select as select_columns
from sqlmodel import Session, col, insert, select

from farm.results.statuses import UNCHECKED, in_order
from farm.store.database import Store
from farm.store.packed import Results
from farm.store.tables import Failure, Record, Run, Task

PART_CASES = 50_000
TOPICS_KEPT = 100


@dataclass(frozen=True)
class ShardResults:
    results: Results
    # Columns of Failure.
    failures: list[dict[str, Any]]
    replayed: bool
    doubts: Mapping[str, str] = field(default_factory=dict)
    remarks: Mapping[str, str] = field(default_factory=dict)


class Failed(NamedTuple):
    """A failure without its bulk, so that a million can be grouped in memory."""

    id: int
    key: int
    status: str
    symptom: str
    dtype: str
    elements: int
    replayed: bool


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


def counts_by_op(store: Store, run_id: int, *, replayed: bool = False) -> dict[str, dict[str, int]]:
    totals: dict[str, Counter[str]] = {}
    query = select(Record.op, Record.counts).filter_by(run_id=run_id, replayed=replayed)
    with store.read() as session:
        for op, counts in session.exec(query):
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


def unchecked_reasons(store: Store, run_id: int) -> Counter[tuple[str, str, str]]:
    """How many cases were not checked, by operator, status and reason."""
    query = select(Record.op, Record.counts, Record.packed).filter_by(run_id=run_id, replayed=False)
    query = query.order_by(col(Record.place)).execution_options(yield_per=100)
    reasons: Counter[tuple[str, str, str]] = Counter()
    with store.read() as session:
        for op, counts, packed in session.exec(query):
            if present := [status for status in UNCHECKED if counts.get(status)]:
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


def failed_of(store: Store, run_id: int, op: str) -> list[Failed]:
    """Smallest first, in an order that does not depend on which worker finished when."""
    query = select_columns(*(getattr(Failure, name) for name in Failed._fields)).filter_by(
        run_id=run_id, op=op
    )
    with store.read() as session:
        rows = session.connection().execute(query.order_by(col(Failure.elements), col(Failure.key)))
        return [Failed(*row) for row in rows]


def failures(store: Store, ids: Sequence[int]) -> list[Failure]:
    with store.read() as session:
        found = {row.id: row for row in session.exec(select(Failure).where(col(Failure.id).in_(ids)))}
    return [found[one] for one in ids]


def messages_of(store: Store, run_id: int, op: str, keys: Sequence[int]) -> dict[int, str]:
    query = select(Failure.key, Failure.message).filter_by(run_id=run_id, op=op)
    with store.read() as session:
        return dict(session.exec(query.where(col(Failure.key).in_(keys))).all())


def failed_cases(store: Store, run_id: int) -> Sequence[Mapping[str, Any]]:
    query = select(Failure.case).filter_by(run_id=run_id).order_by(col(Failure.op), col(Failure.key))
    with store.read() as session:
        return session.exec(query).all()
