"""Who is at work: workers and dispatchers, each known by its heartbeat."""

import os
import socket
from collections.abc import Iterable

from sqlmodel import Session, col, delete, select

from farm.identity import farm_version
from farm.store.clock import NOW
from farm.store.database import Store
from farm.store.tables import Worker

HEARTBEAT_SECONDS = 3.0
SILENT_SECONDS = 30.0


def this_process(role: str, tags: Iterable[str] = ()) -> Worker:
    name = f"{socket.gethostname()}-{os.getpid()}"
    return Worker(name=name, role=role, tags=sorted(set(tags)), farm_version=farm_version())


def beat(store: Store, worker: Worker) -> None:
    with store.write() as session:
        worker.seen_at = session.exec(select(NOW)).one()
        session.merge(worker)


def leave(store: Store, worker: Worker) -> None:
    """Also forgets those that died without a word."""
    with store.write() as session:
        silent = col(Worker.seen_at) < NOW - SILENT_SECONDS
        session.exec(delete(Worker).where((col(Worker.name) == worker.name) | silent))


def alive(session: Session, role: str) -> list[Worker]:
    query = select(Worker).where(Worker.role == role, col(Worker.seen_at) >= NOW - SILENT_SECONDS)
    return list(session.exec(query.order_by(Worker.name)))
