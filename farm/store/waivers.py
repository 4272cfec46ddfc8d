"""The waivers that people have stored. What each covers is decided in farm.compare.waivers."""

from sqlmodel import col, select

from farm.errors import UsageError
from farm.store.database import Store
from farm.store.tables import Waiver


def put(store: Store, waiver: Waiver, *, keep_scope: bool) -> Waiver:
    """It replaces any earlier waiver of its finding."""
    with store.write() as session:
        if keep_scope and (earlier := session.get(Waiver, (waiver.library, waiver.finding))):
            waiver.scope = earlier.scope or waiver.scope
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
