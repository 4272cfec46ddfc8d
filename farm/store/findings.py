"""Stored findings."""

import difflib
from collections.abc import Collection, Sequence
from typing import Any

from sqlmodel import col, select

from farm.errors import UsageError
from farm.results.statuses import FAILING, FindingKind, RunState
from farm.store.database import Store
from farm.store.tables import Finding, Run, Version

REPLAYS_PER_FINDING = 3


def of_run(store: Store, run_id: int, op: str | None = None) -> list[Finding]:
    query = select(Finding).filter_by(run_id=run_id)
    with store.read() as session:
        return list(session.exec(query if op is None else query.filter_by(op=op)))


def of_runs(store: Store, run_ids: Collection[int]) -> list[Finding]:
    with store.read() as session:
        return list(session.exec(select(Finding).where(col(Finding.run_id).in_(run_ids))))


def with_id(store: Store, finding_id: str) -> list[Finding]:
    """In every run, of any library."""
    with store.read() as session:
        return list(session.exec(select(Finding).filter_by(id=finding_id)))


def ids(store: Store, run_id: int | None = None) -> Sequence[str]:
    query = select(Finding.id).distinct().order_by(col(Finding.id))
    with store.read() as session:
        return session.exec(query if run_id is None else query.filter_by(run_id=run_id)).all()


def latest(store: Store, finding_id: str, run_id: int | None = None) -> tuple[Finding, Run]:
    """The finding as the newest run that has it saw it."""
    query = select(Finding, Run).join(Run).where(Finding.id == finding_id)
    if run_id is not None:
        query = query.where(Run.id == run_id)
    order = (col(Run.serves_id).is_not(None), col(Run.id).desc())
    with store.read() as session:
        found = session.exec(query.order_by(*order).limit(1)).first()
        if found:
            return found
    known = ids(store, run_id)
    begun = [one for one in known if one.startswith(finding_id)]
    near = begun[:5] or difflib.get_close_matches(finding_id, known, 1)
    hint = f"Did you mean {' or '.join(near)}?" if near else "`farm findings --all` lists them."
    raise UsageError(f"no finding {finding_id!r}{f' in run {run_id}' if run_id else ''}. {hint}")


def examples_to_replay(store: Store, library: str, ops: Collection[str]) -> list[dict[str, Any]]:
    query = (
        select(Finding.id, Finding.example)
        .join(Run)
        .join(Version)
        .where(Version.library == library, col(Run.serves_id).is_(None), Run.state == RunState.DONE)
        .where(col(Finding.op).in_(ops), col(Finding.kind).in_((*FAILING, FindingKind.FLAKY)))
        .order_by(col(Run.id).desc(), col(Finding.id))
    )
    examples: dict[str, list[dict[str, Any]]] = {}
    with store.read() as session:
        for finding_id, example in session.exec(query):
            kept = examples.setdefault(finding_id, [])
            if len(kept) < REPLAYS_PER_FINDING and example not in kept:
                kept.append(dict(example))
    return [example for kept in examples.values() for example in kept]
