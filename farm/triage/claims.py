"""Holds a library to its scope: what it claims and always declines is a finding."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import cases
from cases import Case, Generation
from farm.checking.checks import check
from farm.compare.regressions import is_relative
from farm.host.host import Runner
from farm.project.declarations import Declarations
from farm.results import statuses
from farm.results.statuses import Change, Counts, FindingKind, Status
from farm.results.symptoms import finding_id
from farm.secrets import redact
from farm.store.tables import Finding, Run
from farm.triage.grouping import Grouping

# A run may have had only a few cases of a dtype, so these are tried as well before a claim counts as broken.
_PROBES, _PROBE_ELEMENTS = 48, 4096


class Claim(NamedTuple):
    op: str
    # None if the scope names no dtypes, and so claims the operator in one dtype or another.
    dtype: str | None


class Declined(NamedTuple):
    cases: int  # of the run
    example: Case
    reason: str


class Claims:
    """One version's claims, against what its run showed. Only farm.toml makes promises, not an adapter."""

    def __init__(
        self, declared: Declarations, counts: Mapping[tuple[str, str], Counts], host: Callable[[], Runner]
    ) -> None:
        """`counts` are by operator and dtype."""
        self._declared = declared
        self.kept: set[Claim] = set()
        self.broken: dict[Claim, Declined] = {}
        for claim, dtypes in self._promised():
            tally = statuses.added(counts.get((claim.op, dtype), {}) for dtype in dtypes)
            if statuses.checked(tally):
                self.kept.add(claim)
            elif tally.get(Status.UNSUPPORTED) and (probe := self._declined(claim.op, dtypes, host())):
                self.broken[claim] = Declined(tally[Status.UNSUPPORTED], *probe)

    def _promised(self) -> Iterator[tuple[Claim, list[str]]]:
        declared = self._declared
        if declared.written.ops is None and declared.written.dtypes is None:
            return
        for op in declared.ops or ():
            dtypes = declared.dtypes_of(cases.specs()[op])
            if declared.dtypes is None:
                yield Claim(op, None), dtypes
            else:
                yield from ((Claim(op, dtype), [dtype]) for dtype in dtypes)

    def _declined(self, op: str, dtypes: Sequence[str], host: Runner) -> tuple[Case, str] | None:
        """The smallest of some fresh cases, and the library's reason, if it declines them all."""
        probes = Generation(
            op,
            count=_PROBES * len(dtypes),
            dtypes=tuple(dtypes),
            modes=("static",),
            max_elements=_PROBE_ELEMENTS,
            conventions=self._declared.conventions(op),
        )
        declined = []
        for case, [result] in check(probes.cases(), [host]):
            if result.reply is None:  # The farm lacks it, which says nothing about the library.
                continue
            if result.status != Status.UNSUPPORTED:
                return None
            declined.append((case, redact(result.worst.message)))
        return min(declined, key=lambda one: (not one[0].elements, one[0].elements), default=None)


def _finding(run: Run, op: str, change: Change | None, broken: Mapping[Claim, Declined]) -> Finding:
    """The dtypes are part of its symptom and id, so that a known or waived finding hides no other dtype."""
    dtypes = ", ".join(sorted(claim.dtype for claim in broken if claim.dtype))
    symptom, first = f"declined {dtypes}".strip(), next(iter(broken.values()))
    claimed = f"{op} in {dtypes}" if dtypes else op
    return Finding(
        run_id=run.id,
        id=finding_id(op, FindingKind.UNSUPPORTED, symptom),
        op=op,
        kind=FindingKind.UNSUPPORTED,
        change=change,
        cases=sum(one.cases for one in broken.values()),
        symptoms=[[FindingKind.UNSUPPORTED, symptom]],
        message=f"[scope] claims {claimed}, but the library declines every case: {first.reason}",
        example=first.example.to_json(),
    )


def add_broken_claims(grouping: Grouping, run: Run, claims: Claims, baseline: Claims | None) -> None:
    """One finding for each operator and change."""
    lost = {one.op for one in grouping.findings if one.kind == FindingKind.UNSUPPORTED and is_relative(one)}
    groups: dict[tuple[str, Change | None], dict[Claim, Declined]] = {}
    for claim, declined in claims.broken.items():
        change = (Change.KNOWN if claim in baseline.broken else Change.NEW) if baseline else None
        if not (baseline and claim in baseline.kept and claim.op in lost):  # That has a finding already.
            groups.setdefault((claim.op, change), {})[claim] = declined
    for claim, declined in baseline.broken.items() if baseline else ():
        if claim in claims.kept:
            groups.setdefault((claim.op, Change.FIXED), {})[claim] = declined
    for (op, change), broken in groups.items():
        finding = _finding(run, op, change, broken)
        if change != Change.FIXED:
            finding.waiver = grouping.waivers.for_examples(finding, [one.example for one in broken.values()])
        grouping.findings.append(finding)
