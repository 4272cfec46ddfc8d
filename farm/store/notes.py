"""Stored notes on findings. Which runs each is shown for is decided in farm.triage.notes."""

from collections.abc import Collection, Sequence

from sqlmodel import col, select

from farm.store.database import Store
from farm.store.tables import Note


def put(store: Store, notes: Collection[Note]) -> None:
    with store.write() as session:
        for note in notes:
            session.merge(note)


def on_findings(store: Store, finding_ids: Collection[str]) -> Sequence[Note]:
    """Of any library, oldest first."""
    query = select(Note).where(col(Note.finding).in_(finding_ids)).order_by(col(Note.created_at))
    with store.read() as session:
        return session.exec(query).all()
