"""Checks what a call leaves behind: a case's `then` must still pass, and its `repeat`s must not leak."""

from dataclasses import replace

from cases import Case
from cases.judging.check_result import Check, CheckResult
from cases.statuses import Status
from farm.checking import leaks
from farm.checking.checks import check_one
from farm.checking.clean_runs import alone, each_in_clean_process, in_clean_process
from farm.host.host import Manner, Restartable
from farm.results.case_result import CaseResult

CORRUPTS, LEAKS = "corrupts later calls", "leaks memory"


def check_case(case: Case, host: Restartable) -> CaseResult:
    """Every check of one case. One with `then` or `repeat` gets a clean process, and leaves one."""
    if not case.checks_later_calls:
        with host.calling(Manner.FILL_MEMORY):
            return check_one(case, host)
    try:
        return _check_then(case, case.then, host) if case.then else _check_repeats(case, host)
    finally:
        host.restart()


def _check_then(case: Case, then: Case, host: Restartable) -> CaseResult:
    # A case that fails by itself says nothing about the call before it.
    is_witness = not alone(then, host).worst.failed
    results = each_in_clean_process([*[case] * case.repeat, then], host)
    own = next(results)
    *_, later = results
    return with_failure(own, corruption(case, later)) if is_witness and later.worst.failed else own


def _check_repeats(case: Case, host: Restartable) -> CaseResult:
    [own] = each_in_clean_process([case], host)
    leaked = leaks.bytes_per_call(case, host, case.repeat)
    return with_failure(own, leak(leaked)) if leaked else own


def fails_after(earlier: list[Case], later: Case, host: Restartable) -> bool:
    return in_clean_process([*earlier, later], host)[-1].worst.failed


def corruption(case: Case, later: CaseResult) -> CheckResult:
    """`later` is the result of the case's `then`."""
    assert case.then
    after = "this call" if case.repeat == 1 else f"{case.repeat} of these calls"
    message = f"{case.then.describe()} passes alone, but fails after {after}: {later.worst.message}"
    return _failure(CORRUPTS, message)


def leak(bytes_per_call: int) -> CheckResult:
    message = f"each call leaks about {bytes_per_call / 1e6:.3g} MB"
    return _failure(LEAKS, message)._replace(largest_error=bytes_per_call)


def _failure(symptom: str, message: str) -> CheckResult:
    return CheckResult(Check.LATER_CALLS, Status.WRONG, symptom, message, ways=(symptom,), occurrences=1)


def with_failure(result: CaseResult, failure: CheckResult) -> CaseResult:
    return replace(result, checks=[*result.checks, failure])
