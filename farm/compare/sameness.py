"""Whether a case fails as it did in an earlier version: the same checks, in the same way, and no worse."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from cases.judging.check_result import Check, CheckResult, worst_of
from cases.statuses import Status
from farm.results.symptoms import NOT_FINITE
from farm.store.failures import Failed

# Harmless edits move an error a little, and elements near their bound come and go.
MUCH_LARGER = 4
_MANY_MORE = {Status.WRONG: (2, 1), Status.IMPRECISE: (4, 8)}  # times as many, and then so many more
_COUNTING_ELEMENTS = (Check.VALUES, Check.INPUTS)
_EVERY_REGION = 2**64 - 1


def new_failures(now: Sequence[CheckResult], before: Sequence[CheckResult]) -> list[CheckResult]:
    """Of a case's failed checks, those that the earlier version's failed checks of it do not account for."""
    if now and before and not (is_measured(now[0]) and is_measured(before[0])):
        return [] if any(_has_the_symptom(worst_of(now), earlier) for earlier in before) else list(now)
    return [one for one in now if not any(_is_no_worse(one, earlier) for earlier in before)]


def is_measured(failure: CheckResult) -> bool:
    """Schemas before 0003 kept one status and symptom of a failure, and nothing of its extent."""
    return bool(failure.occurrences or failure.ways)


def _has_the_symptom(now: CheckResult, before: CheckResult) -> bool:
    if now.check != before.check or _is_graver(now, before):
        return False
    return now.symptom == before.symptom or (now.check == Check.VALUES and now.symptom not in NOT_FINITE)


def _is_graver(now: CheckResult, before: CheckResult) -> bool:
    return now.status != before.status and (now.status, before.status) != (Status.IMPRECISE, Status.WRONG)


def _is_no_worse(now: CheckResult, before: CheckResult) -> bool:
    if (now.check, now.position) != (before.check, before.position) or _is_graver(now, before):
        return False
    same_ways = set(now.ways) <= set(before.ways)
    # An error that was not finite had no size to grow from.
    grew = now.largest_error > MUCH_LARGER * before.largest_error > 0
    if now.check not in _COUNTING_ELEMENTS:
        return same_ways and not grew and now.occurrences <= before.occurrences
    times, more = _MANY_MORE[now.status]
    if now.occurrences > times * before.occurrences + more:
        return False
    if before.unsteady:  # Its wrong values vary from run to run, so different ones are not new.
        return True
    beside = before.regions | before.regions << 1 | before.regions >> 1
    return same_ways and not grew and not now.gross_regions & ~beside


@dataclass(frozen=True)
class FaultProfile:
    """The worst that one fault did to any of its cases. It stands in for a case that a version never ran."""

    checks: tuple[CheckResult, ...]
    # Of its largest case. A still larger one may have more wrong elements.
    elements: int

    @classmethod
    def of(cls, members: Iterable[Failed]) -> Self:
        merged: dict[tuple[Check, int | None, Status, str], CheckResult] = {}
        elements = 1
        for member in members:
            elements = max(elements, member.elements)
            for one in member.checks:
                key = one.check, one.position, one.status, "" if is_measured(one) else one.symptom
                other = merged.get(key, one)
                merged[key] = CheckResult(
                    one.check,
                    one.status,
                    other.symptom,
                    position=one.position,
                    ways=tuple(sorted({*one.ways, *other.ways})),
                    occurrences=max(one.occurrences, other.occurrences),
                    regions=_EVERY_REGION,
                    unsteady=one.unsteady or other.unsteady,
                )
        return cls(tuple(merged.values()), elements)

    def covers(self, failed: Failed) -> bool:
        scale = -(-failed.elements // self.elements)
        scaled = [
            one._replace(occurrences=one.occurrences * scale)
            if one.check in _COUNTING_ELEMENTS and scale
            else one
            for one in self.checks
        ]
        return not new_failures(failed.checks, scaled)

    def to_json(self) -> dict[str, Any]:
        return {"checks": [one.to_json() for one in self.checks], "elements": self.elements}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(tuple(map(CheckResult.from_json, data["checks"])), data["elements"])
