"""Runs cases on hosts and gives each a status. Inputs and references are made once for all versions."""

import math
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cases
from cases import Case, Expectation, Together
from cases.statuses import SkipReason
from farm.host.calls import HostCall
from farm.host.host import Runner
from farm.host.messages import GRAPH
from farm.host.replies import HostReply
from farm.host.report import NO_REPORT, Report

# Large enough that talking to the host costs little, small enough to stay in the processor's cache.
BATCH_CASES = 256
BATCH_ELEMENTS = 1_000_000
# A run can be cancelled only between batches, so they are short until the library has shown itself quick.
CAUTIOUS_CASES, QUICK_SECONDS = 32, 0.5

# What differs from case to case in one exception's message: shapes, quoted names, any word with a digit.
_PARTICULARS = re.compile(r"[\[(][^\])]*[\])]|'[^']*'|\b\w*\d\w*|\b(bool|True|False|None)\b")
GIST_WORDS = 6


@dataclass(slots=True)
class Outcome:
    status: str
    # A short name for how it failed, which is the same for every case that one fault spoils this way.
    symptom: str = ""
    message: str = ""
    lines: Sequence[str] = ()
    # The worst error as a share of its bound.
    share: float = math.nan
    answer: HostReply | None = None
    expectation: Expectation | None = None

    @property
    def report(self) -> Report:
        return self.answer.report if self.answer else NO_REPORT


@dataclass(slots=True)
class _Pending:
    case: Case
    inputs: Any
    skip_reason: SkipReason | None
    # The case's own call is the last; any others replay the start of its dynamic sequence.
    calls: slice | None = None
    # For a case that is judged together with others, None until it has to be judged alone.
    expectation: Expectation | None = None


def check(todo: Iterable[Case], hosts: Sequence[Runner]) -> Iterator[tuple[Case, list[Outcome]]]:
    """Each case, in order, with one outcome for each host."""
    previous: Case | None = None
    # Each step goes over a whole batch, which the processor's caches make quicker than a case at a time.
    for some in _batches(todo):
        batch = [
            _Pending(case, None if case.skip_reason else cases.make_inputs(case), case.skip_reason)
            for case in some
        ]
        groups = _expect(batch)
        calls = _calls(batch, previous)
        previous = some[-1] if batch[-1].calls else None
        sides = [_outcomes(batch, groups, host.run(calls)) for host in hosts]
        yield from zip(some, map(list, zip(*sides, strict=True)), strict=True)
        del batch, groups, calls, sides  # A large case's tensors must go before the next one's are made.


def check_one(case: Case, host: Runner) -> Outcome:
    [(_, [outcome])] = check([case], [host])
    return outcome


def check_on(case: Case, inputs: list[Any], host: Runner) -> Outcome:
    """A case on these arrays, in place of those that it describes."""
    one = _Pending(case, inputs, None, expectation=cases.expect(case, inputs))
    return _outcome(one, host.run([call_of(case, inputs)])[0])


def unanswered(answer: HostReply, *, invalid: bool = False) -> Outcome | None:
    """What can be told of a call without its reference. An invalid one must be refused."""
    if answer.failure and answer.lost:
        return Outcome(answer.failure, answer.cause, answer.message)
    if hazard := first_hazard(answer):
        return hazard
    if answer.failure == "unsupported":
        return Outcome("unsupported", message=answer.message or "the library does not implement it")
    if invalid and not answer.malformed_report:
        return (
            Outcome("pass")
            if answer.refused
            else Outcome("wrong", "accepted", "an invalid call was accepted")
        )
    if answer.outputs is None:
        symptom = f"{answer.cause}: {gist(answer.message)}"
        return Outcome("error", symptom, f"{answer.cause}: {answer.message}", answer.lines)
    return None


def call_of(case: Case, inputs: list[Any] | None) -> HostCall:
    options = {"chip": case.chip} if case.chip else None
    spec = cases.specs().get(case.op)
    if spec and spec.graph and inputs and not case.invalid:
        graph, passes = (
            spec.graph.to_json(case.inputs, case.attrs),
            {"passes": bool(case.attrs.get("fused", True))},
        )
        signature = case.signature()[: len(graph["inputs"])]
        return HostCall(GRAPH, signature, graph, inputs, True, (options or {}) | passes, case.cost)
    return HostCall(
        case.op, case.signature(), case.attrs, inputs, not case.before, options, case.cost, case.invalid
    )


def _batches(todo: Iterable[Case]) -> Iterator[list[Case]]:
    batch, elements, most = [], 0, CAUTIOUS_CASES
    for case in todo:
        batch.append(case)
        elements += 0 if case.skip_reason else case.cost
        if len(batch) >= most or elements >= BATCH_ELEMENTS:
            start = time.monotonic()
            yield batch
            most = BATCH_CASES if time.monotonic() - start < QUICK_SECONDS else CAUTIOUS_CASES
            batch, elements = [], 0
    if batch:
        yield batch


def _expect(batch: list[_Pending]) -> list[Together]:
    """Makes the references, and marks the cases that have none."""
    groups = list(cases.together([one.case for one in batch], [one.inputs for one in batch]))
    joined = {at for group in groups for at in group.members}
    for at, one in enumerate(batch):
        if not (at in joined or one.skip_reason or one.case.invalid):
            one.expectation = cases.expect(one.case, one.inputs)
            if one.expectation.skip_reason and not one.expectation.expected:
                one.skip_reason = one.expectation.skip_reason
    return groups


def _calls(batch: list[_Pending], previous: Case | None) -> list[HostCall]:
    calls: list[HostCall] = []
    for one in batch:
        case, first = one.case, len(calls)
        if not one.skip_reason:
            if case.before and not (previous and case.follows(previous)):
                calls += [call_of(earlier, cases.make_inputs(earlier)) for earlier in case.earlier()]
            calls.append(call_of(case, one.inputs))
            one.calls = slice(first, len(calls))
        previous = case if one.calls else None
    return calls


def _outcomes(batch: list[_Pending], groups: list[Together], answers: list[HostReply]) -> list[Outcome]:
    telling = [one.calls and _telling(answers[one.calls]) for one in batch]
    outputs = [answer.outputs if answer else None for answer in telling]
    passes = {at: share for group in groups for at, share in group.passes(outputs).items()}
    return [_outcome(one, telling[at], passes.get(at)) for at, one in enumerate(batch)]


def _telling(answers: list[HostReply]) -> HostReply:
    """The case's own, unless the host was lost on the way to it."""
    for answer in answers:
        if answer.lost:
            break
    return answer


def _outcome(one: _Pending, answer: HostReply | None, passing_share: float | None = None) -> Outcome:
    if answer is None:
        assert one.skip_reason
        return Outcome(one.skip_reason.status, message=one.skip_reason.message)
    outcome = unanswered(answer, invalid=one.case.invalid) or _judged(one, answer, passing_share)
    outcome.answer, outcome.expectation = answer, one.expectation
    return outcome


def _judged(one: _Pending, answer: HostReply, passing_share: float | None) -> Outcome:
    if answer.changed_input is not None:
        return Outcome("wrong", "input changed", f"the library wrote to input {answer.changed_input}")
    if passing_share is not None:
        return Outcome("pass", share=passing_share)
    one.expectation = one.expectation or cases.expect(one.case, one.inputs)
    verdict = one.expectation.judge(answer.outputs or ())
    return Outcome(verdict.status, verdict.symptom, verdict.message, share=verdict.error_ratio)


def gist(message: str) -> str:
    """The words of an exception's message that every case of one fault shares."""
    return " ".join(re.findall(r"\w+", _PARTICULARS.sub(" ", message))[:GIST_WORDS])


def first_hazard(answer: HostReply) -> Outcome | None:
    if not answer.report.hazards:
        return None
    hazard = answer.report.hazards[0]
    return Outcome("hazard", hazard.kind, hazard.message or hazard.kind, hazard.lines)
