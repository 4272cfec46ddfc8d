"""Runs as the dashboard lists, exports and submits them."""

import io
import json
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from sqlmodel import col, func, select

import cases
from cases.strict_json import encode
from farm.compare.version_results import titles_of
from farm.errors import UsageError
from farm.history.coverage import operators
from farm.reports import junit, pages, spreadsheet
from farm.reports.document import report_of
from farm.results.statuses import RunState
from farm.runs import planning
from farm.runs.request import Selection
from farm.store import versions
from farm.store.database import Store
from farm.store.tables import Run, Version


class Registered(NamedTuple):
    version: Version
    name: str


def registered(store: Store) -> dict[int, Registered]:
    """Every version by id, library by library, the newest first."""
    with store.read() as session:
        known = list(session.exec(select(Version)))
    titles = titles_of(known)
    return {
        one.id: Registered(one, f"{library} {titles[one.id]}")
        for library in sorted({one.library for one in known})
        for one in reversed(versions.in_version_order(one for one in known if one.library == library))
    }


def count(store: Store) -> int:
    with store.read() as session:
        return session.exec(select(func.count()).where(col(Run.serves_id).is_(None))).one()


def count_finished(store: Store) -> int:
    with store.read() as session:
        return session.exec(select(func.count()).where(Run.state == RunState.DONE)).one()


def listed(store: Store, places: slice) -> list[tuple[Run, Run | None]]:
    """Some runs, the newest first, each with its baseline's."""
    query = select(Run).where(col(Run.serves_id).is_(None)).order_by(col(Run.id).desc())
    with store.read() as session:
        found = session.exec(query.slice(places.start, places.stop)).all()
        twins = session.exec(select(Run).where(col(Run.serves_id).in_([run.id for run in found])))
        by_id = {twin.serves_id: twin for twin in twins}
    return [(run, by_id.get(run.id)) for run in found]


def downloads(store: Store, run: Run) -> dict[str, Callable[[], str | bytes]]:
    """By file extension, what makes each form of the run's report."""

    def as_csv() -> str:
        text = io.StringIO(newline="")
        spreadsheet.write_csv(store, run.id, text)
        return text.getvalue()

    forms: dict[str, Callable[[], str | bytes]] = {
        "json": lambda: json.dumps(encode(report_of(store, run.id)), indent=2, allow_nan=False),
        "html": lambda: pages.render("report.html", report_of(store, run.id)),
        "md": lambda: pages.render("report.md", report_of(store, run.id)),
        "xml": lambda: junit.junit(report_of(store, run.id)),
    }
    return forms if run.pruned else forms | {"csv": as_csv}


def submit(store: Store, selection: Selection, version: Version, baseline: Version | None) -> Run:
    """Queues a run. It adds no code: the versions, with any specs of theirs, are in the store."""
    for op in (op for suite in selection.suites for block in suite.generate for op in block.ops):
        if op not in operators():
            raise UsageError(cases.unknown("operator", op, operators()))
    if version.project.specs:  # Its scope may name these operators.
        selection = replace(selection, specs=versions.snapshot_of(store, version).specs)
        cases.use_specs(selection.specs)
    return planning.submit(store, selection, version, baseline)
