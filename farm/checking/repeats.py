"""Whether a call gives the same bits when it is made again at once."""

import math
from collections.abc import Sequence
from dataclasses import replace

from cases import Case
from cases.judging.check_result import Check, CheckResult
from cases.statuses import Status
from farm.host.replies import HostReply
from farm.results.case_result import CaseResult
from farm.results.symptoms import NONDETERMINISTIC

# Which of a batch's cheap cases are repeated for a library that promises nothing.
_SAMPLE, _CHEAP = slice(3, None, 16), 100_000
_CHANGED = "the same call gave a different result when repeated"


def to_repeat(batch: Sequence[Case], *, sample: bool) -> set[int]:
    """Places in the batch: every case whose library declares itself deterministic, and perhaps a few more."""
    valid = [(at, case) for at, case in enumerate(batch) if not (case.invalid or case.skip_reason)]
    places = {at for at, case in valid if case.conventions.deterministic}
    if sample:
        cheap = [at for at, one in valid if one.mode == "static" and one.elements > 1 and one.cost <= _CHEAP]
        places.update(cheap[_SAMPLE])
    return places


def with_repeat(case: Case, result: CaseResult, again: HostReply) -> CaseResult:
    """A change fails the case if the library declares itself deterministic, and is a remark otherwise."""
    outputs = result.reply.outputs if result.reply else None
    if outputs is None or [one.tobytes() for one in outputs] == [
        one.tobytes() for one in again.outputs or ()
    ]:
        return result
    message = (
        _CHANGED if again.outputs is not None else f"the same call ended as {again.failure} when repeated"
    )
    if not case.conventions.deterministic:
        return replace(result, remarks=(f"{message}. With `deterministic = true` this is a finding",))
    failure = CheckResult(Check.VALUES, Status.WRONG, NONDETERMINISTIC, message, error_ratio=math.inf)
    failure = failure._replace(ways=(NONDETERMINISTIC,), occurrences=1)
    # Wrong values say more, and would be hidden behind it.
    return result if result.failures else replace(result, checks=[*result.checks, failure])
