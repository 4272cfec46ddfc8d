"""Runs cases in a process that no earlier call has touched."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from cases import Case
from farm.checking.checks import check
from farm.host.host import Manner, Restartable
from farm.results.case_result import CaseResult

# A leak that is too small to be found must not add up to a failure in one process.
MOST_IN_ONE_PROCESS = 64


def each_in_clean_process(todo: Iterable[Case], host: Restartable) -> Iterator[CaseResult]:
    """One new process for them all. Cases run a batch ahead of the result that is asked for."""
    host.restart()
    with host.calling(Manner.FILL_MEMORY):
        for _, [result] in check(todo, [host]):
            yield result


def in_clean_process(todo: Iterable[Case], host: Restartable) -> list[CaseResult]:
    return [without_reference(result) for result in each_in_clean_process(todo, host)]


def alone(case: Case, host: Restartable) -> CaseResult:
    return in_clean_process([case], host)[0]


def as_if_alone(todo: Sequence[Case], host: Restartable) -> list[CaseResult]:
    """A failure counts only in a process's first case. Cases that pass share processes, to save restarts."""
    results: list[CaseResult] = []
    size = 1
    while len(results) < len(todo):
        some = in_clean_process(todo[len(results) : len(results) + size], host)
        first_failure = next((at for at, result in enumerate(some) if result.worst.failed), None)
        if first_failure is None:
            results += some
            size = min(4 * size, MOST_IN_ONE_PROCESS)
        else:
            results += some[: first_failure or 1]
            size = 1
    return results


def without_reference(result: CaseResult) -> CaseResult:
    """For a result that is kept a while: its reference takes several times the memory of its outputs."""
    return replace(result, expectation=None)
