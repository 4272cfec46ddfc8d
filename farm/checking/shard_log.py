"""What is remembered of a shard's first run on one host. A case is known by its place in that run."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from cases import Case
from cases.judging.check_result import Check
from cases.statuses import Status
from farm.checking.clean_runs import without_reference
from farm.results.case_result import CaseResult

# By a case's place: what to record for it, instead of what its first run gave.
Corrections = dict[int, tuple[Case, CaseResult]]


@dataclass
class ShardLog:
    # The shard's own cases, and then the canaries.
    cases: list[Case] = field(default_factory=list)
    own_count: int = 0
    failures: dict[int, CaseResult] = field(default_factory=dict)
    passed: list[int] = field(default_factory=list)

    def add(self, case: Case, result: CaseResult, *, is_canary: bool = False) -> None:
        if result.worst.failed:
            self.failures[len(self.cases)] = without_reference(result)
        elif result.status == Status.PASS:
            self.passed.append(len(self.cases))
        self.cases.append(case)
        self.own_count += not is_canary

    def at(self, places: Iterable[int]) -> list[Case]:
        return [self.cases[place] for place in places]

    def is_own(self, place: int) -> bool:
        return place < self.own_count

    def answered(self) -> dict[int, Case]:
        """The cases that reached the library, and that the process outlived."""
        lost = {place for place, result in self.failures.items() if result.reply and result.reply.lost}
        return {at: case for at, case in enumerate(self.cases) if not case.skip_reason and at not in lost}

    def doubtful_failures(self) -> list[int]:
        """All but those that ended a process as its first call, within the whole time limit."""
        return [
            place
            for place, result in self.failures.items()
            if not ((reply := result.reply) and reply.lost and reply.first_in_process and not reply.hurried)
        ]

    def marked_if_unsteady(self, place: int, rerun: CaseResult) -> CaseResult:
        if place not in self.failures or _bits(self.failures[place]) == _bits(rerun):
            return rerun
        return marked_unsteady(rerun)


def marked_unsteady(result: CaseResult) -> CaseResult:
    checks = [one._replace(unsteady=one.failed and one.check == Check.VALUES) for one in result.checks]
    return replace(without_reference(result), checks=checks)


def _bits(result: CaseResult) -> list[bytes]:
    return [output.tobytes() for output in (result.reply and result.reply.outputs) or ()]
