"""A version's findings: which are new, known or fixed against another version."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from cases import Case
from cases.judging.check_result import CheckResult, worst_of
from farm.compare.comparison import OperatorComparison
from farm.compare.harm import harm_rank
from farm.compare.regressions import Regression, is_relative, is_slowdown
from farm.compare.sameness import FaultProfile
from farm.compare.version_results import VersionResults
from farm.results.statuses import UNCHECKED, Change, FindingKind, Status
from farm.results.symptoms import finding_id
from farm.store import failures
from farm.store.database import Store
from farm.store.failures import Failed
from farm.store.shards import result_key
from farm.store.tables import Finding, Run


class State(StrEnum):
    """From the most pressing to the least."""

    NEW = "new"
    # There is no other version, or it has none of these cases.
    UNCOMPARED = "uncompared"
    KNOWN = "known"
    # A new slowdown that is below the project's `slowdown_percent`.
    TOLERATED = "tolerated"
    # The other version has it, and this one ran none of its cases.
    NOT_RETESTED = "not retested"
    WAIVED = "waived"
    FIXED = "fixed"


@dataclass
class FindingInVersion:
    """A finding, or the part of one that changed in one way, with the version whose run found it."""

    finding: Finding
    tested: VersionResults
    # The id of the stored finding that it is, or is part of. None if only this comparison shows it.
    stored_id: str | None
    # It differs from the stored finding in its id or its example.
    is_derived: bool = False
    retested: bool = True
    # Its cases have no partner, but they fail no worse than known cases of the same finding.
    like_known: bool = False
    regression: Regression | None = field(default=None, repr=False)

    @classmethod
    def as_stored(cls, finding: Finding, tested: VersionResults) -> "FindingInVersion":
        return cls(finding, tested, finding.id)

    @property
    def run(self) -> Run:
        return next(run for run in self.tested.runs if run.id == self.finding.run_id)

    @property
    def state(self) -> State:
        if self.finding.waiver and self.finding.change != Change.FIXED:
            return State.WAIVED
        if is_slowdown(self.finding) and self.tested.version.project.gate.tolerates(self.finding.growth):
            return State.TOLERATED
        return State(self.finding.change or State.UNCOMPARED) if self.retested else State.NOT_RETESTED

    @property
    def is_relative(self) -> bool:
        return is_relative(self.finding)


def most_pressing_first(found: Iterable[FindingInVersion]) -> list[FindingInVersion]:
    """By state, and then by harm."""
    order = list(State)
    return sorted(found, key=lambda one: (order.index(one.state), *harm_rank(one.finding), one.finding.id))


def finding_of(store: Store, members: Sequence[Failed], name: str) -> Finding:
    """From failures of one cause, smallest first. The smallest with the main symptom is its example."""
    symptoms = failures.symptoms_of(members)
    example = next(one for one in members if (one.status, one.symptom) == symptoms[0])
    [row] = failures.rows(store, [example.id])
    named = worst_of(example.checks)
    check = next(
        one
        for one in map(CheckResult.from_json, row.checks)
        if (*one[:3], one.position) == (*named[:3], named.position)
    )
    earlier = [one.to_json() for one in example.baseline_checks] if example.change == Change.NEW else []
    return Finding(
        run_id=example.run_id,
        id=name,
        op=example.op,
        kind=example.status,
        change=example.change,
        cases=_case_count(members),
        symptoms=list(map(list, symptoms)),
        message=check.message or row.message,
        lines=list(check.lines or row.lines),
        example=row.case,
        evidence={"baseline_checks": earlier} if earlier else {},
    )


def _case_count(members: Sequence[Failed]) -> int:
    return sum(not one.replayed for one in members) or len(members)


def _changed(finding: Finding, **changes: Any) -> Finding:
    return Finding(**{name: getattr(finding, name) for name in Finding.model_fields} | changes)


def _members(failed: Iterable[Failed]) -> dict[tuple[int, str], list[Failed]]:
    by_finding: dict[tuple[int, str], list[Failed]] = {}
    for one in failed:
        by_finding.setdefault((one.run_id, one.finding), []).append(one)
    return by_finding


class OperatorFindings:
    """Sets one operator's stored findings against another version's, by what happened to their cases."""

    def __init__(self, new: VersionResults, old: VersionResults, compared: OperatorComparison) -> None:
        self.new, self.old, self.compared = new, old, compared
        self._members, self._old_members = _members(compared.failures), _members(compared.old_failures)

    def of(self, stored: Sequence[Finding], old_stored: Sequence[Finding]) -> list[FindingInVersion]:
        # A run against this very version stored the result of this comparison, and then studied it.
        against_old = {run.id for run in self.new.done.values() if run.baseline_id in self.old.done}
        found = [FindingInVersion.as_stored(one, self.new) for one in stored if one.run_id in against_old]
        others = [one for one in stored if one.run_id not in against_old and _is_own(one)]
        earlier = [one for one in old_stored if _is_own(one)]
        has_its_fixes = any(one.run_id in against_old for one in stored)
        gone = [
            entry
            for one in earlier
            for entry in self._fate_of(one, others)
            if not (has_its_fixes and entry.state == State.FIXED)
        ]
        found += [part for one in others for part in self._parts_of(one, earlier)]
        return _with_ids_of_their_own(found, gone)

    def _parts_of(self, finding: Finding, earlier: Sequence[Finding]) -> Iterator[FindingInVersion]:
        members = self._members.get((finding.run_id, finding.id), [])
        if not members or _is_flaky_in_both(finding, earlier):
            change = Change.KNOWN if any(one.id == finding.id for one in earlier) else None
            yield FindingInVersion.as_stored(_changed(finding, change=change), self.new)
            return
        if any(one.change for one in members):  # Its own shrunk examples add nothing then.
            members = [one for one in members if one.change or not one.replayed]
        parts = {
            change: [one for one in members if one.change == change]
            for change in (Change.KNOWN, Change.NEW, None)
        }
        known = FaultProfile.of(
            one for one in self.compared.failures if (one.finding, one.change) == (finding.id, Change.KNOWN)
        )
        for place, (change, part) in enumerate(item for item in parts.items() if item[1]):
            same_fault = list(failures.symptoms_of(part)[0]) in finding.symptoms
            # The stored example was shrunk with no regard to what the old version fails.
            if (
                as_stored := place == 0
                and same_fault
                and not (change == Change.NEW and part[0].baseline_checks)
            ):
                entry = _changed(finding, change=change, cases=_case_count(part))
            else:
                name = finding_id(finding.op, finding.id, change or "") if place else finding.id
                entry = finding_of(self.new.store, part, name)
                entry.condition, entry.clauses, entry.waiver = (
                    finding.condition,
                    finding.clauses,
                    finding.waiver,
                )
            like_known = change is None and all(map(known.covers, part))
            yield FindingInVersion(
                entry, self.new, finding.id, is_derived=not as_stored, like_known=like_known
            )

    def _fate_of(self, finding: Finding, later: Sequence[Finding]) -> Iterator[FindingInVersion]:
        """Of a finding of the old version: nothing if it is still there, or has turned into another."""
        if _is_flaky_in_both(finding, later):
            return
        members = self._old_members.get((finding.run_id, finding.id), [])
        if fixed := [one for one in members if one.change == Change.FIXED]:
            yield self._old(finding, Change.FIXED, cases=_case_count(fixed))
        elif not any(one.change for one in members) and finding.example:
            replayed = self.compared.replayed.get(result_key(Case.from_json(finding.example)))
            if replayed == Status.PASS:
                yield self._old(finding, Change.FIXED)
            elif members and replayed in (None, *UNCHECKED):
                yield FindingInVersion(_changed(finding, change=None), self.old, finding.id, retested=False)

    def _old(self, finding: Finding, change: Change, **more: Any) -> FindingInVersion:
        return FindingInVersion.as_stored(_changed(finding, change=change, waiver=None, **more), self.old)


def _is_own(finding: Finding) -> bool:
    """Whether it is a fault of its run's version, whatever that run's baseline was."""
    return finding.change != Change.FIXED and not is_relative(finding)


def _is_flaky_in_both(finding: Finding, others: Sequence[Finding]) -> bool:
    """Which cases a flaky fault hits is chance, so they cannot be compared one by one."""
    return finding.kind == FindingKind.FLAKY and any(
        (one.id, one.kind) == (finding.id, finding.kind) for one in others
    )


def _with_ids_of_their_own(
    found: list[FindingInVersion], gone: list[FindingInVersion]
) -> list[FindingInVersion]:
    """A fault of the old version keeps its id. Another one with its symptom must not take it."""
    known = {one.finding.id for one in found if one.finding.change == Change.KNOWN}
    fixed = {one.finding.id for one in gone if one.state == State.FIXED}
    renamed = [one for one in gone if one.state == State.FIXED and one.finding.id in known]
    renamed += [one for one in found if one.finding.id in fixed - known]
    for one in renamed:
        name = finding_id(one.finding.op, one.finding.id, one.finding.change or "")
        one.finding, one.is_derived = _changed(one.finding, id=name), True
    return [*found, *gone]


def one_per_id(found: Iterable[FindingInVersion]) -> list[FindingInVersion]:
    """Several runs of a version may have one finding. Its most pressing state holds."""
    by_id: dict[str, FindingInVersion] = {}
    for one in sorted(most_pressing_first(found), key=lambda one: one.like_known):
        kept = by_id.setdefault(one.finding.id, one)
        # A baseline's findings are not shrunk, so those of a version's own runs come first among equals.
        if (
            (kept.state, kept.like_known) == (one.state, one.like_known)
            and kept.run.serves_id
            and not one.run.serves_id
        ):
            by_id[one.finding.id] = one
    return most_pressing_first(by_id.values())
