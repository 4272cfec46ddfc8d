"""The report of two stored runs side by side."""

from sqlmodel import col, select

from farm.errors import UsageError
from farm.reports.document import Report, assemble
from farm.store import runs
from farm.store.database import Store
from farm.store.tables import Run, Version
from farm.triage.between import findings_between


def _runs_named(store: Store, name: str) -> list[Run]:
    """A run by its id, or the finished runs of a version by its label, commit or digest, newest first."""
    if name.isdecimal() and len(name) < 7:
        return [runs.get(store, int(name))]
    with store.read() as session:
        done = session.exec(
            select(Run, Version).join(Version).where(Run.state == "done").order_by(col(Run.id).desc())
        )
        found = [(run, version) for run, version in done if _is_called(version, name)]
    if not found:
        raise UsageError(f"no finished run of a version {name!r}: `farm runs` lists runs and their versions")
    if len(libraries := sorted({version.library for _, version in found})) > 1:
        raise UsageError(f"{' and '.join(libraries)} both have {name!r}: write it as {libraries[0]}=={name}")
    return [run for run, version in found if version.id == found[0][1].id]


def _is_called(version: Version, name: str) -> bool:
    ids = (version.digest, version.recipe["commit"]) if len(name) >= 7 else ()
    names = (version.label, f"{version.library}=={version.title}", version.recipe["origin"])
    return name in names or any(one.startswith(name) for one in ids)


def compare(store: Store, old_name: str, new_name: str) -> Report:
    olds, news = _runs_named(store, old_name), _runs_named(store, new_name)
    # Runs of the same suite and size are the likeliest to share their cases.
    alike = ((old, new) for new in news for old in olds if (old.name, old.cases) == (new.name, new.cases))
    old, new = next(alike, (olds[0], news[0]))
    grouping, stored = findings_between(store, old, new)
    report = assemble(store, new, old, grouping.findings, grouping.comparison)
    for entry in report["findings"] + report["waived"]:
        if entry["id"] not in stored:
            entry["repro"] += f" --run {new.id} --against {old.id}"
    return report
