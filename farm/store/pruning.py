"""Frees the space of old runs' cases. What reports and trends read is kept."""

import time
from collections import Counter
from typing import Any

from sqlmodel import Session, col, delete, or_, select

from farm.results.statuses import UNCHECKED, RunState, in_order
from farm.store.database import Store
from farm.store.packed import Results
from farm.store.tables import Failure, Record, Run, Task, Version

SECONDS_PER_DAY = 86_400


def old_runs(store: Store, days: float, keep: int) -> list[int]:
    """The unpruned runs that ended over `days` ago, but for each library's newest `keep` complete ones."""
    query = select(Run, Version.library).join(Version)
    query = query.where(col(Run.serves_id).is_(None), col(Run.finished_at).is_not(None), ~col(Run.pruned))
    cutoff = time.time() - days * SECONDS_PER_DAY
    spared: Counter[str] = Counter()
    old = []
    with store.read() as session:
        for run, library in session.exec(query.order_by(col(Run.id).desc())):
            if run.state == RunState.DONE and spared[library] < keep:
                spared[library] += 1
            elif run.finished_at and run.finished_at < cutoff:
                old.append(run.id)
    return old[::-1]


def prune(store: Store, run_id: int) -> None:
    """Prunes a run and its baseline's, unless it has been resumed meanwhile."""
    both = select(Run).where(or_(Run.id == run_id, Run.serves_id == run_id)).order_by(col(Run.id))
    with store.write() as session:
        for run in session.exec(both.where(col(Run.finished_at).is_not(None)).with_for_update()).all():
            run.pruned = True
            for op, replayed in session.exec(
                select(Record.op, Record.replayed).filter_by(run_id=run.id).distinct()
            ).all():
                _merge_records(session, run_id=run.id, op=op, replayed=replayed)
            session.exec(delete(Failure).filter_by(run_id=run.id))
            session.exec(delete(Task).filter_by(run_id=run.id))


def _merge_records(session: Session, **which: Any) -> None:
    """Leaves one record: the counts, and the unchecked cases, whose reasons a report gives."""
    counts: Counter[str] = Counter()
    unchecked = []
    for task_id, shard_counts, packed in session.exec(
        select(Record.task_id, Record.counts, Record.packed).filter_by(**which)
    ):
        counts.update(shard_counts)
        results = Results.unpack(packed)
        unchecked.append(results[results.having(*UNCHECKED)])
        last_task_id = task_id
    session.exec(delete(Record).filter_by(**which))
    packed = Results.joined(unchecked).pack()
    session.add(Record(**which, task_id=last_task_id, counts=in_order(counts), packed=packed))
