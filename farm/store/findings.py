"""Stored findings, and the waivers that cover them."""

import difflib
from collections.abc import Collection
from datetime import date
from typing import Any

from sqlmodel import col, select

from farm.errors import UsageError
from farm.statuses import FAILING
from farm.store.database import Store
from farm.store.tables import Finding, Run, Version, Waiver

REPLAYS_PER_FINDING = 3


def of_run(store: Store, run_id: int) -> list[Finding]:
    with store.read() as session:
        return list(session.exec(select(Finding).filter_by(run_id=run_id)))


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
        nearest = difflib.get_close_matches(
            finding_id, session.exec(select(Finding.id).distinct()).all(), n=1
        )
    hint = f" Did you mean {nearest[0]}?" if nearest and nearest[0] != finding_id else ""
    raise UsageError(f"no finding {finding_id!r}{f' in run {run_id}' if run_id else ''}.{hint}")


def note_origin(store: Store, finding: Finding, version: str) -> None:
    """Keeps what bisecting found, for the report and the dashboard."""
    with store.write() as session:
        session.get_one(Finding, (finding.run_id, finding.id)).evidence = finding.evidence | {
            "since": version
        }


def examples_to_replay(store: Store, library: str, ops: Collection[str]) -> list[dict[str, Any]]:
    query = (
        select(Finding.id, Finding.example)
        .join(Run)
        .join(Version)
        .where(Version.library == library, col(Run.serves_id).is_(None), Run.state == "done")
        .where(col(Finding.op).in_(ops), col(Finding.kind).in_((*FAILING, "flaky")))
        .order_by(col(Run.id).desc(), col(Finding.id))
    )
    examples: dict[str, list[dict[str, Any]]] = {}
    with store.read() as session:
        for finding_id, example in session.exec(query):
            kept = examples.setdefault(finding_id, [])
            if len(kept) < REPLAYS_PER_FINDING and example not in kept:
                kept.append(dict(example))
    return [example for kept in examples.values() for example in kept]


def waive(
    store: Store, finding_id: str, reason: str, until: date | None, run_id: int | None = None
) -> Waiver:
    """Covers the finding in its library's later runs."""
    if not reason.strip():
        raise UsageError("a waiver needs a reason")
    if until and until < date.today():
        raise UsageError(f"{until} is in the past")
    finding, run = latest(store, finding_id, run_id)
    with store.write() as session:
        library = session.get_one(Version, run.version_id).library
        expiry = until.isoformat() if until else None
        return session.merge(
            Waiver(library=library, finding=finding.id, op=finding.op, reason=reason, until=expiry)
        )


def unwaive(store: Store, finding_id: str, library: str | None = None) -> None:
    with store.write() as session:
        found = session.exec(select(Waiver).filter_by(finding=finding_id)).all()
        found = [waiver for waiver in found if library in (None, waiver.library)]
        if not found:
            raise UsageError(f"{finding_id!r} has no waiver: `farm waivers` lists them")
        for waiver in found:
            session.delete(waiver)


def waivers(store: Store, library: str | None = None) -> list[Waiver]:
    query = select(Waiver).order_by(col(Waiver.library), col(Waiver.finding))
    with store.read() as session:
        return list(session.exec(query if library is None else query.filter_by(library=library)))
