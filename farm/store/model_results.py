"""Keeps what a version made of a model, for the dashboard. A later result replaces an earlier one."""

from typing import Any

from sqlmodel import col, select

from farm.results.statuses import tally
from farm.store.database import Store
from farm.store.tables import ModelResult, Outline, Run, Version

RUNS_SEARCHED = 50


def last_tests(store: Store, version: Version) -> dict[str, str]:
    """For each operator, what the version's latest run of it said, under whichever label."""
    query = select(Outline).join(Run).join(Version).where(Version.digest == version.digest)
    with store.read() as session:
        outlines = session.exec(query.order_by(col(Run.id).desc()).limit(RUNS_SEARCHED)).all()
    return {
        op: f"{tally(told['counts'])} in run {one.run_id}"
        for one in reversed(outlines)
        for op, told in one.ops.items()
        if "counts" in told
    }


def record_coverage(
    store: Store,
    version: Version,
    name: str,
    nodes: int,
    missing: dict[str, int],
    mapping: list[dict[str, Any]],
) -> None:
    """`missing` counts the uncovered nodes by operator. `mapping` is a table whose keys are its headings."""
    _update(store, version, name, nodes=nodes, missing=missing, mapping=mapping)


def record_acceptance(store: Store, version: Version, name: str, facts: dict[str, str], report: str) -> None:
    """`facts` are the headline figures, as people read them, and `report` is the HTML page."""
    _update(store, version, name, facts=facts, report=report)


def _update(store: Store, version: Version, name: str, **columns: Any) -> None:
    with store.write() as session:
        result = session.get(ModelResult, (version.id, name)) or ModelResult(version_id=version.id, name=name)
        session.add(result.sqlmodel_update(columns))
