"""Reads the failures of runs."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import select as select_columns
from sqlmodel import Session, col, select, update

from cases.judging.check_result import CheckResult, worst_of
from farm.results.statuses import Change
from farm.results.symptoms import Symptom, by_rank
from farm.store.database import Store
from farm.store.tables import Failure

_IDS_PER_STATEMENT = 5000


class Failed(NamedTuple):
    """A failure without its case and messages, so that very many can be grouped in memory."""

    id: int
    run_id: int
    op: str
    key: int
    status: str
    symptom: str
    dtype: str
    elements: int
    replayed: bool
    finding: str
    checks: tuple[CheckResult, ...]
    # Set by a comparison. `change` stays None if the other version lacks the case.
    change: Change | None = None
    baseline_checks: tuple[CheckResult, ...] = ()

    def narrowed_to(self, checks: Sequence[CheckResult]) -> "Failed":
        """With only these of its checks, and named after the worst of them."""
        worst = worst_of(checks)
        return self._replace(status=worst.status, symptom=worst.symptom, checks=tuple(checks))


_COLUMNS = [getattr(Failure, name) for name in Failed._fields if name not in Failed._field_defaults]


def symptoms_of(members: Iterable[Failed]) -> list[Symptom]:
    return by_rank(Counter((one.status, one.symptom) for one in members))


def of_runs(store: Store, run_ids: Collection[int], ops: Collection[str]) -> list[Failed]:
    """Smallest first, in an order that does not depend on which worker finished when."""
    query = select_columns(*_COLUMNS).where(col(Failure.run_id).in_(run_ids), col(Failure.op).in_(ops))
    query = query.order_by(
        col(Failure.elements), col(Failure.key), col(Failure.run_id), col(Failure.replayed)
    )
    with store.read() as session:
        return [
            Failed._make([*row, tuple(map(_without_text, checks)), None, ()])
            for *row, checks in session.connection().execute(query)
        ]


def _without_text(check: Mapping[str, Any]) -> CheckResult:
    return CheckResult.from_json({**check, "message": "", "lines": ()})


def rows(store: Store, ids: Sequence[int]) -> list[Failure]:
    with store.read() as session:
        found = {row.id: row for row in session.exec(select(Failure).where(col(Failure.id).in_(ids)))}
    return [found[one] for one in ids]


def assign(session: Session, finding_id: str, ids: Iterable[int]) -> None:
    """Records that these failures belong to the finding."""
    remaining = iter(ids)
    while some := list(islice(remaining, _IDS_PER_STATEMENT)):
        session.connection().execute(
            update(Failure).where(col(Failure.id).in_(some)).values(finding=finding_id)
        )


def by_key(store: Store, run_id: int, op: str, keys: Collection[int]) -> dict[int, Failure]:
    query = select(Failure).filter_by(run_id=run_id, op=op).where(col(Failure.key).in_(keys))
    with store.read() as session:
        return {row.key: row for row in session.exec(query)}


def cases_of(store: Store, run_id: int) -> Sequence[Mapping[str, Any]]:
    query = select(Failure.case).filter_by(run_id=run_id).order_by(col(Failure.op), col(Failure.key))
    with store.read() as session:
        return session.exec(query).all()
