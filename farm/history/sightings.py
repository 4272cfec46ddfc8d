"""Findings as single runs saw them."""

import shlex
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy.orm import defer
from sqlmodel import col, select

from farm.history.versions import VersionResults
from farm.store.tables import Finding, Run
from farm.triage.waivers import Waivers

# These say how a version differs from its run's baseline, and nothing about it alone.
RELATIVE_KINDS = ("slower", "unsupported")


@dataclass
class FindingInVersion:
    """A finding as the best run of one version saw it."""

    finding: Finding
    tested: VersionResults
    state: str = "uncompared"
    # The reason of the waiver that covers it today.
    waiver: str | None = None

    @property
    def run(self) -> Run:
        return self.tested.done[self.finding.run_id]

    @property
    def is_relative(self) -> bool:
        return self.finding.kind in RELATIVE_KINDS

    @property
    def commands(self) -> list[str]:
        which = f"{shlex.quote(self.finding.id)} --run {self.run.id}"
        commands = [f"farm repro {which}"]
        commands += [] if self.is_relative else [f"farm repro {which} --pytest test_finding.py"]
        return [*commands, f"farm bisect {which}"] if self.tested.version.recipe["commit"] else commands

    def matches(self, text: str) -> bool:
        one = self.finding
        words = " ".join([one.id, one.kind, one.condition, one.message, *one.lines]).casefold()
        return all(word in words for word in text.casefold().split())


def sightings_in(tested: list[VersionResults], finding_id: str | None = None) -> list[FindingInVersion]:
    """Each version's findings in each of its runs. Evidence is bulky, and comes only for one finding."""
    owners = {run: one for one in tested for run in one.done}
    if not owners:
        return []
    query = select(Finding).where(
        col(Finding.run_id).in_(owners), col(Finding.change).is_distinct_from("fixed")
    )
    query = query.filter_by(id=finding_id) if finding_id else query.options(defer(Finding.evidence))  # type: ignore[arg-type]
    with tested[0].store.read() as session:
        return [FindingInVersion(finding, owners[finding.run_id]) for finding in session.exec(query)]


def best_of(sightings: list[FindingInVersion]) -> dict[str, FindingInVersion]:
    """By id. A baseline's findings are not shrunk, so those of a version's own runs come first."""
    ranked = sorted(sightings, key=lambda one: (one.run.serves_id is None, one.finding.cases, one.run.id))
    return {one.finding.id: one for one in ranked}


def apply_waivers(sightings: Collection[FindingInVersion]) -> None:
    """A waiver in the store holds from when it is given until it ends, whenever the run was."""
    waivers: dict[int, Waivers] = {}
    for one in sightings:
        finding, run = one.finding, one.run
        if run.id not in waivers:
            waivers[run.id] = Waivers.of(one.tested.store, run)
        one.waiver = waivers[run.id].for_stored(finding.op, finding.id, finding.kind, run, finding.waiver)
        if one.waiver and one.state != "fixed":
            one.state = "waived"
