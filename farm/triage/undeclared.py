"""Recognises failures that are only what a declaration in farm.toml would allow."""

from collections.abc import Sequence
from dataclasses import replace

from cases import Case
from farm.checking.checks import check_one
from farm.host.host import Runner
from farm.results.statuses import Status

_CASES_TRIED = 8
_TF32 = (
    "float32 operands of a matrix product are rounded to TF32 or HF32. "
    'If that is intended, declare precision = "tf32" under [numerics] in farm.toml'
)
_FLUSHING = (
    "subnormal numbers are flushed to zero. "
    "If that is intended, declare flushes_subnormals = true under [numerics] in farm.toml"
)


def undeclared_cause(failing: Sequence[Case], host: Runner) -> str | None:
    """The likely cause of wrong values, if a sample of the failing cases passes under one declaration."""
    sample = failing[:: max(1, len(failing) // _CASES_TRIED)]
    now = sample[0].conventions
    allowing = {_FLUSHING: replace(now, flushes_subnormals=True)}
    if now.precision is None:
        allowing[_TF32] = replace(now, precision="tf32")
    for cause, conventions in allowing.items():
        # A case that the declaration leaves too loose to check speaks neither for it nor against it.
        results = (check_one(replace(case, conventions=conventions), host) for case in sample)
        judged = (result.status for result in results if result.status != Status.SKIPPED)
        if conventions != now and next(judged, None) == Status.PASS and all(s == Status.PASS for s in judged):
            return cause
    return None
