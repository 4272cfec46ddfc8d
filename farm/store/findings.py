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


def of_run(store: Store, run_id: int, op: str | None = None) -> list[Finding]:
    query = select(Finding).filter_by(run_id=run_id)
    with store.read() as session:
        return list(session.exec(query if op is None else query.filter_by(op=op)))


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
        known = select(Finding.id).distinct().order_by(col(Finding.id))
        ids = session.exec(known if run_id is None else known.filter_by(run_id=run_id)).all()
    near = [one for one in ids if one.startswith(finding_id)][:5] or difflib.get_close_matches(
        finding_id, ids, 1
    )
    hint = f"Did you mean {' or '.join(near)}?" if near else "`farm report RUN` lists a run's findings."
    raise UsageError(f"no finding {finding_id!r}{f' in run {run_id}' if run_id else ''}. {hint}")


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
        old = session.get_one(Run, run.baseline_id) if run.baseline_id else None
        had_it = old if old and finding.change == "fixed" else run
        scope = {
            "version": had_it.version_id,
            "baseline": old and old.version_id,
            "growth": finding.growth,
            "condition": finding.condition,
            "symptoms": finding.symptoms,
            # Whether that version can be asked again about a case.
            "steady": finding.kind != "flaky" and "before" not in finding.example,
        }
        library = session.get_one(Version, run.version_id).library
        # Renewing keeps the scope: a waived finding is not studied, so it says less than the first did.
        if finding.waiver and (earlier := session.get(Waiver, (library, finding.id))):
            scope = earlier.scope or scope
        waiver = Waiver(
            library=library,
            finding=finding.id,
            op=finding.op,
            reason=reason,
            until=until.isoformat() if until else None,
            scope=scope,
        )
        return session.merge(waiver)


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
