"""The waivers that people have stored. What each covers is decided in farm.triage.waivers."""

from datetime import date

from sqlmodel import col, select

from farm.errors import UsageError
from farm.store import findings
from farm.store.database import Store
from farm.store.tables import Run, Version, Waiver


def waive(
    store: Store, finding_id: str, reason: str, until: date | None, run_id: int | None = None
) -> Waiver:
    """Covers the finding in its library's later runs."""
    if not reason.strip():
        raise UsageError("a waiver needs a reason")
    if until and until < date.today():
        raise UsageError(f"{until} is in the past")
    finding, run = findings.latest(store, finding_id, run_id)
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


def listed(store: Store, library: str | None = None) -> list[Waiver]:
    query = select(Waiver).order_by(col(Waiver.library), col(Waiver.finding))
    with store.read() as session:
        return list(session.exec(query if library is None else query.filter_by(library=library)))
