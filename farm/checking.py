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
    excuse: tuple[str, str] | None = None
    expectation: Expectation | None = None
    # The case's own call is the last; any others replay the start of its dynamic sequence.
    calls: slice | None = None


def check(todo: Iterable[Case], hosts: Sequence[Runner]) -> Iterator[tuple[Case, list[Outcome]]]:
    """Each case, in order, with one outcome for each host."""
    batch: list[_Pending] = []
    calls: list[Call] = []
    elements = 0.0
    previous: Case | None = None
    for case in todo:
        pending = _prepare(case, previous, calls)
        batch.append(pending)
        previous = case if pending.calls else None
        elements += case.cost if pending.calls else 0
        if len(batch) >= BATCH_CASES or elements >= BATCH_ELEMENTS:
            del pending
            yield from _judge_batch(batch, calls, hosts)
            batch, calls, elements = [], [], 0
    yield from _judge_batch(batch, calls, hosts)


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


def _prepare(case: Case, previous: Case | None, calls: list[Call]) -> _Pending:
    if case.excuse:
        return _Pending(case, case.excuse)
    inputs = cases.make_inputs(case)
    expectation = None if case.invalid else cases.expect(case, inputs)
    if expectation and expectation.excuse and expectation.excuse[0] == "unsupported":
        return _Pending(case, expectation.excuse)
    first = len(calls)
    if case.before and not (previous and case.follows(previous)):
        calls += [call_of(earlier, cases.make_inputs(earlier)) for earlier in case.earlier()]
    calls.append(call_of(case, inputs))
    return _Pending(case, None, expectation, slice(first, len(calls)))


def _judge_batch(
    batch: list[_Pending], calls: list[Call], hosts: Sequence[Runner]
) -> Iterator[tuple[Case, list[Outcome]]]:
    answers = [host.run(calls) for host in hosts]
    for pending in batch:
        if pending.excuse:
            yield pending.case, [Outcome(pending.excuse[0], message=pending.excuse[1]) for _ in hosts]
        else:
            assert pending.calls is not None
            yield pending.case, [_judge(pending.expectation, ones[pending.calls]) for ones in answers]


def _judge(expectation: Expectation | None, answers: list[Answer]) -> Outcome:
    answer = next((one for one in answers if one.failure in ("crash", "timeout")), answers[-1])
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
