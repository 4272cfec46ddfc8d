"""Which of two findings does more harm."""

from farm.results.statuses import FindingKind, Status
from farm.store.tables import Finding

# What corrupts results unnoticed comes first, then what stops a program, then what only costs something.
_KINDS: tuple[str, ...] = (
    Status.WRONG,
    Status.HAZARD,
    FindingKind.FLAKY,
    Status.CRASH,
    Status.TIMEOUT,
    Status.ERROR,
    FindingKind.UNSUPPORTED,
    Status.IMPRECISE,
    FindingKind.SLOWER,
)
# A call that takes much less than this is mostly overhead, and a few microseconds more are a large ratio.
_SHORT_CALL_US = 100


def harm_rank(finding: Finding) -> tuple[int, float, int]:
    """Sorts the most harmful first."""
    return _KINDS.index(finding.kind), -_cost(finding), -finding.cases


def _cost(finding: Finding) -> float:
    """Of a slowdown: the share that its worst case lost."""
    if finding.kind != FindingKind.SLOWER or not finding.evidence["shapes"]:
        return 0
    worst = finding.evidence["shapes"][0]
    padding = _SHORT_CALL_US if finding.evidence["measure"] == "wall_us" else 0
    return float((worst["new"] - worst["old"]) / (worst["old"] + padding))
