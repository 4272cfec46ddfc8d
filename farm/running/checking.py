"""Runs cases on hosts and gives each a status. Inputs and references are made once for all versions."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cases
from cases import Case, Expectation
from farm.host.calls import GRAPH, Answer, Call
from farm.host.host import Runner
from farm.host.wire import ProtocolError

# Large enough that talking to the host costs little, small enough to stay in the processor's cache.
BATCH_CASES = 64
BATCH_ELEMENTS = 200_000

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
    answer: Answer | None = None
    expectation: Expectation | None = None

    @property
    def report(self) -> dict[str, Any]:
        return (self.answer and self.answer.report) or {}


@dataclass(slots=True)
class _Pending:
    case: Case
    inputs: list[Any] | None
    excuse: tuple[str, str] | None
    expectation: Expectation | None = None
    # The case's own call is the last; any others replay the start of its dynamic sequence.
    calls: slice | None = None


def check(todo: Iterable[Case], hosts: Sequence[Runner]) -> Iterator[tuple[Case, list[Outcome]]]:
    """Each case, in order, with one outcome for each host."""
    previous: Case | None = None
    # Each step goes over a whole batch, which the processor's caches make quicker than a case at a time.
    for some in _batches(todo):
        batch = [
            _Pending(case, None if case.excuse else cases.make_inputs(case), case.excuse) for case in some
        ]
        _expect(batch)
        calls = _calls(batch, previous)
        previous = some[-1] if batch[-1].calls else None
        yield from zip(some, _outcomes(batch, [host.run(calls) for host in hosts]), strict=True)
        del batch, calls  # A large case's tensors must go before the next one's are made.


def check_one(case: Case, host: Runner) -> Outcome:
    [(_, [outcome])] = check([case], [host])
    return outcome


def check_on(case: Case, inputs: list[Any], host: Runner) -> Outcome:
    """A case on these arrays, in place of those that it describes."""
    return _judge(cases.expect(case, inputs), host.run([call_of(case, inputs)]))


def unanswered(answer: Answer) -> Outcome | None:
    """How a valid call failed, if that can be told without its reference."""
    if answer.outputs is None or (answer.report and answer.report.get("hazards")):
        return _verdict(Expectation(Case("", ())), answer)
    return None


def call_of(case: Case, inputs: list[Any] | None) -> Call:
    options = {"chip": case.chip} if case.chip else None
    spec = cases.specs().get(case.op)
    if spec and spec.graph and inputs and not case.invalid:
        graph, passes = spec.graph.to_json(case), {"passes": bool(case.attrs.get("fused", True))}
        signature = case.signature()[: len(graph["inputs"])]
        return Call(GRAPH, signature, graph, inputs, True, (options or {}) | passes, case.cost)
    return Call(
        case.op, case.signature(), case.attrs, inputs, not case.before, options, case.cost, case.invalid
    )


def _batches(todo: Iterable[Case]) -> Iterator[list[Case]]:
    batch, elements = [], 0
    for case in todo:
        batch.append(case)
        elements += 0 if case.excuse else case.cost
        if len(batch) >= BATCH_CASES or elements >= BATCH_ELEMENTS:
            yield batch
            batch, elements = [], 0
    if batch:
        yield batch


def _expect(batch: list[_Pending]) -> None:
    for one in batch:
        if one.inputs is not None and not one.case.invalid:
            one.expectation = cases.expect(one.case, one.inputs)
            if one.expectation.excuse and one.expectation.excuse[0] == "unsupported":
                one.excuse = one.expectation.excuse


def _calls(batch: list[_Pending], previous: Case | None) -> list[Call]:
    calls: list[Call] = []
    for one in batch:
        case, first = one.case, len(calls)
        if not one.excuse:
            if case.before and not (previous and case.follows(previous)):
                calls += [call_of(earlier, cases.make_inputs(earlier)) for earlier in case.earlier()]
            calls.append(call_of(case, one.inputs))
            one.calls = slice(first, len(calls))
        previous = case if one.calls else None
    return calls


def _outcomes(batch: list[_Pending], answers: list[list[Answer]]) -> list[list[Outcome]]:
    return [
        [Outcome(one.excuse[0], message=one.excuse[1]) for _ in answers]
        if one.excuse
        else [_judge(one.expectation, side[one.calls or slice(0)]) for side in answers]
        for one in batch
    ]


def _judge(expectation: Expectation | None, answers: list[Answer]) -> Outcome:
    for answer in answers:
        if answer.failure in ("crash", "timeout"):
            break
    outcome = _verdict(expectation, answer)
    outcome.answer, outcome.expectation = answer, expectation
    return outcome


def _verdict(expectation: Expectation | None, answer: Answer) -> Outcome:
    """Without an expectation the call is an invalid one, which the library must refuse."""
    if answer.failure in ("crash", "timeout"):
        return Outcome(answer.failure, answer.cause, answer.message)
    if hazard := first_hazard(answer):
        return hazard
    if answer.failure == "unsupported":
        return Outcome("unsupported", message=answer.message or "the library does not implement it")
    if expectation is None:
        # A malformed answer is still an answer.
        refused = answer.outputs is None and answer.cause != ProtocolError.__name__
        return Outcome("pass") if refused else Outcome("wrong", "accepted", "an invalid call was accepted")
    if answer.outputs is None:
        symptom = f"{answer.cause}: {gist(answer.message)}"
        return Outcome("error", symptom, f"{answer.cause}: {answer.message}", answer.lines)
    if answer.changed_input is not None:
        return Outcome("wrong", "input changed", f"the library wrote to input {answer.changed_input}")
    verdict = expectation.judge(answer.outputs)
    return Outcome(verdict.status, verdict.symptom, verdict.message, share=verdict.share)


def gist(message: str) -> str:
    """The words of an exception's message that every case of one fault shares."""
    return " ".join(re.findall(r"\w+", _PARTICULARS.sub(" ", message))[:GIST_WORDS])


def first_hazard(answer: Answer) -> Outcome | None:
    if not (hazards := (answer.report or {}).get("hazards")):
        return None
    hazard = hazards[0] if isinstance(hazards, list) else hazards
    if not isinstance(hazard, dict):
        return Outcome("hazard", "hazard", str(hazard))
    kind = str(hazard.get("kind", "hazard"))
    return Outcome(
        "hazard", kind, str(hazard.get("message", kind)), [str(at) for at in hazard.get("lines", ())]
    )
