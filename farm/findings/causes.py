"""Sorts one operator's failures into causes.

One fault shows several symptoms: a dropped tail looks like "all wrong" on a tensor that is only a tail.
So a commoner symptom takes in a rarer one of its family when its condition explains those cases too.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cases
from cases import Case, Condition
from farm.findings.sampling import spread
from farm.store import results
from farm.store.database import Store
from farm.store.results import Failed
from farm.store.tables import Failure

# These are never a side effect of wrong arithmetic.
_STRUCTURAL = ("shape", "dtype", "count", "accepted", "input changed")
# The symptom that is reported when no telling one fits; it names a cause only if it far outweighs those.
_VAGUE = "values"
# Without a condition that ties them to other wrong values, these are faults of their own.
_NOT_FINITE = ("nan", "lost_nan", "overflow")
EXPLAINED_SHARE = 0.8
CASES_TO_STAND_ALONE = 5


@dataclass
class Cause:
    # Of the symptom that names the cause.
    status: str
    symptom: str
    members: list[Failed]
    sample: list[Case]
    condition: Condition
    smallest: Failure

    @property
    def symptoms(self) -> list[list[str]]:
        seen = dict.fromkeys(
            [(self.status, self.symptom), *((one.status, one.symptom) for one in self.members)]
        )
        return [list(pair) for pair in seen]


def finding_id(op: str, *symptom: str) -> str:
    return f"{op}-{hashlib.sha256(' '.join([op, *symptom]).encode()).hexdigest()[:6]}"


def _family(status: str, symptom: str) -> tuple[str, ...]:
    if status in ("wrong", "imprecise") and symptom not in _STRUCTURAL:
        return ("value",)
    return (status,) if status == "hazard" else (status, symptom)


def _share(condition: Condition, sample: Sequence[Case]) -> float:
    return sum(map(condition.holds, sample)) / max(1, len(sample))


def _explains(cause: Cause, other: Cause, passing: Sequence[Case]) -> bool:
    if _family(cause.status, cause.symptom) != _family(other.status, other.symptom):
        return False
    # A condition that many passing cases meet explains little, next to one that none of them meets.
    loose = _share(cause.condition, passing) > 0.3
    sharp = len(other.members) >= CASES_TO_STAND_ALONE and _share(other.condition, passing) < 0.02
    unlike = (cause.symptom in _NOT_FINITE) != (other.symptom in _NOT_FINITE)
    if loose and (sharp or unlike):
        return False
    share = _share(cause.condition, other.sample)
    # A condition's threshold is only near the true one, and of a few cases one may fall between them.
    return share >= EXPLAINED_SHARE or (
        share > 0.5 and not loose and len(other.members) < CASES_TO_STAND_ALONE
    )


def causes_of(store: Store, failed: Sequence[Failed], passing: Callable[[], Sequence[Case]]) -> list[Cause]:
    """`failed` comes smallest first; `passing` gives cases of the same operator that did not fail."""
    by_symptom: dict[tuple[str, str], list[Failed]] = {}
    for one in failed:
        by_symptom.setdefault((one.status, one.symptom), []).append(one)
    causes: list[Cause] = []
    for (status, symptom), members in sorted(by_symptom.items(), key=lambda item: (-len(item[1]), item[0])):
        rows = results.failures(store, [one.id for one in spread(members)])
        sample = [Case.from_json(row.case) for row in rows]
        cause = Cause(status, symptom, members, sample, cases.condition(sample, passing()), rows[0])
        owner = next(
            (one for one in causes if _explains(one, cause, passing()) or _explains(cause, one, passing())),
            None,
        )
        if owner is None:
            causes.append(cause)
        else:
            _take_in(owner, cause, passing())
    return causes


def _weight(cause: Cause, status: str, symptom: str) -> tuple[bool, float]:
    count = sum((one.status, one.symptom) == (status, symptom) for one in cause.members)
    return status != "imprecise", count / (4 if symptom == _VAGUE else 1)


def _take_in(owner: Cause, other: Cause, passing: Sequence[Case]) -> None:
    owner.members += other.members
    owner.sample += other.sample
    owner.condition = cases.condition(owner.sample, passing)
    if _weight(owner, other.status, other.symptom) > _weight(owner, owner.status, owner.symptom):
        owner.status, owner.symptom, owner.smallest = other.status, other.symptom, other.smallest
