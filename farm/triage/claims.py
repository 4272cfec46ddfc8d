"""Holds a library to its scope: what it claims and declines outright is a finding."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import cases
from cases import Case, Generation
from farm.checking.checks import check
from farm.host.host import Runner
from farm.project.declarations import Declarations
from farm.results import statuses
from farm.results.statuses import Counts, Status
from farm.secrets import redact

# A run may have had only a few cases of a dtype, so these are tried as well before a claim counts as broken.
_PROBES, _PROBE_ELEMENTS = 48, 4096

CountsByPair = Mapping[tuple[str, str], Counts]  # by operator and dtype


@dataclass(frozen=True)
class BrokenClaim:
    op: str
    dtypes: tuple[str, ...]
    # How many of the run's cases were declined.
    cases: int
    example: Case
    message: str


def _declined_probe(
    declared: Declarations, op: str, dtypes: Sequence[str], host: Runner
) -> tuple[Case, str] | None:
    """The smallest of some fresh cases, and the library's reason, if it declines them all."""
    probes = Generation(
        op,
        count=_PROBES * len(dtypes),
        dtypes=tuple(dtypes),
        modes=("static",),
        max_elements=_PROBE_ELEMENTS,
        conventions=declared.conventions(op),
    )
    declined = []
    for case, [result] in check(probes.cases(), [host]):
        if result.reply is None:  # The farm lacks it, which says nothing about the library.
            continue
        if result.status != Status.UNSUPPORTED:
            return None
        declined.append((case, redact(result.worst.message)))
    return min(declined, key=lambda one: (not one[0].elements, one[0].elements), default=None)


def _suspects(declared: Declarations, counts: CountsByPair) -> Iterator[tuple[str, list[list[str]]]]:
    """For each claimed operator, the dtypes that had only declined cases, in groups that are one claim."""
    by_op: dict[str, dict[str, Counts]] = defaultdict(dict)
    for (op, dtype), tally in counts.items():
        by_op[op][dtype] = tally
    for op in (op for op in declared.ops or () if op in by_op and op in cases.specs()):
        claimed = declared.dtypes_of(cases.specs()[op])
        # A scope without dtypes claims the operator in one dtype or another.
        groups = [claimed] if declared.dtypes is None else [[dtype] for dtype in claimed]
        tallies = [statuses.added(by_op[op].get(dtype, {}) for dtype in group) for group in groups]
        yield (
            op,
            [
                group
                for group, tally in zip(groups, tallies, strict=True)
                if tally.get(Status.UNSUPPORTED) and not statuses.checked(tally)
            ],
        )


def broken_claims(
    declared: Declarations, counts: CountsByPair, host: Callable[[], Runner]
) -> list[BrokenClaim]:
    """One for each operator. Only farm.toml makes promises: what an adapter derives does not."""
    if declared.written.ops is None and declared.written.dtypes is None:
        return []
    found = []
    for op, groups in _suspects(declared, counts):
        probed = [(group, _declined_probe(declared, op, group, host())) for group in groups]
        if confirmed := [(group, probe) for group, probe in probed if probe]:
            dtypes = tuple(dtype for group, _ in confirmed for dtype in group)
            example, reason = confirmed[0][1]
            claim = op if declared.dtypes is None else f"{op} in {', '.join(dtypes)}"
            message = f"[scope] claims {claim}, but the library declines every case: {reason}"
            total = sum(counts.get((op, dtype), {}).get(Status.UNSUPPORTED, 0) for dtype in dtypes)
            found.append(BrokenClaim(op, dtypes, total, example, message))
    return found
