"""Runs cases on hosts and makes every check that each allows. Each reference serves all versions."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import cases
from cases import Case, Expectation, Together
from cases.generating.destinations import make_destinations
from cases.judging.check_result import Check, CheckResult
from cases.statuses import SkipReason, Status
from cases.tensor import signature_of
from farm.checking.declines import Declines
from farm.checking.huge_cases import check_huge, is_huge
from farm.checking.repeats import to_repeat, with_repeat
from farm.checking.reply_checks import check_reply
from farm.host.calls import HostCall
from farm.host.host import Runner
from farm.host.messages import GRAPH
from farm.host.replies import HostReply
from farm.host.wire import flattened, share_large
from farm.results.case_result import CaseResult

# Large enough that talking to the host costs little, small enough to stay in the processor's cache.
BATCH_CASES = 256
BATCH_ELEMENTS = 1_000_000
# A run can be cancelled only between batches, so they are short until the library has shown itself quick.
CAUTIOUS_CASES, QUICK_SECONDS = 32, 0.5


@dataclass(slots=True)
class _Pending:
    case: Case
    inputs: Any
    skip_reason: SkipReason | None
    # The case's own call is the last; any others replay the start of its dynamic sequence.
    calls: slice | None = None
    # Where the same call is made once more, if it is.
    repeat: int | None = None
    # For a case that is judged together with others, None until it has to be judged alone.
    expectation: Expectation | None = None
    # Its reference waits until a library has taken the call.
    is_likely_declined: bool = False
    # Whether the libraries were asked to prepare it before it had inputs, and their replies if all declined.
    was_asked: bool = False
    declined: Sequence[HostReply] | None = None


def check(
    todo: Iterable[Case],
    hosts: Sequence[Runner],
    *,
    sample_repeats: bool = False,
    one_at_a_time: Callable[[], bool] = bool,
) -> Iterator[tuple[Case, list[CaseResult]]]:
    """Each case, in order, with one result for each host. `one_at_a_time` is asked before each batch."""
    for are_huge, some in groupby(todo, is_huge):
        if are_huge:
            for case in some:
                yield case, [check_huge(case, partial(_check_alone, case, host)) for host in hosts]
        else:
            yield from _check_in_batches(some, hosts, sample_repeats, one_at_a_time)


def _check_alone(case: Case, host: Runner) -> CaseResult:
    [(_, [result])] = _check_in_batches([case], [host], False, bool)
    return result


def _check_in_batches(
    todo: Iterable[Case], hosts: Sequence[Runner], sample_repeats: bool, one_at_a_time: Callable[[], bool]
) -> Iterator[tuple[Case, list[CaseResult]]]:
    previous: Case | None = None
    declines = Declines(hosts)
    # Each step goes over a whole batch, which the processor's caches make quicker than a case at a time.
    for some in _batches(todo, one_at_a_time):
        batch = [_Pending(case, None, case.skip_reason) for case in some]
        if _ask_first(batch, declines):
            previous = None
        for one in batch:
            if not (one.skip_reason or one.declined):
                one.inputs = inputs_of(one.case)
        groups = _expect(batch)
        calls = _calls(batch, previous, to_repeat(some, sample=sample_repeats))
        previous = some[-1] if batch[-1].calls else None
        sides = [_results(batch, groups, host.run(calls), side) for side, host in enumerate(hosts)]
        for one, *results in zip(batch, *sides, strict=True):
            declines.note(one.case, results, wasted_asking=one.was_asked and not one.declined)
            yield one.case, results
        # A large case's tensors must go before the next one's are made.
        del batch, groups, calls, sides, one, results


def check_one(case: Case, host: Runner) -> CaseResult:
    [(_, [outcome])] = check([case], [host])
    return outcome


def check_on(case: Case, inputs: list[Any], host: Runner) -> CaseResult:
    """A case on these arrays, in place of those that it describes."""
    return check_call(call_of(case, inputs), cases.expect(case, inputs), host)


def check_call(call: HostCall, expectation: Expectation, host: Runner) -> CaseResult:
    """A call in another form than its case's, such as a model's own node."""
    return _result(
        _Pending(expectation.case, call.inputs, None, expectation=expectation), host.run([call])[0]
    )


def inputs_of(case: Case) -> list[Any]:
    return share_large(cases.make_inputs(case))


def call_of(case: Case, inputs: list[Any] | None) -> HostCall:
    options = {"chip": case.chip} if case.chip else None
    spec = cases.specs().get(case.op)
    if spec and spec.graph and inputs and not case.invalid:
        graph, passes = (
            spec.graph.to_json(case.inputs, case.attrs),
            {"passes": bool(case.attrs.get("fused", True))},
        )
        signature = [signature_of(x, case.mode == "static") for x in case.tensors[: len(graph["inputs"])]]
        return HostCall(GRAPH, signature, graph, flattened(inputs), True, (options or {}) | passes, case.cost)
    return HostCall(
        case.op,
        case.signature(),
        case.attrs,
        inputs,
        not case.before,
        options,
        case.cost,
        case.invalid,
        case,
        into=make_destinations(case),
    )


def _batches(todo: Iterable[Case], one_at_a_time: Callable[[], bool]) -> Iterator[list[Case]]:
    batch, elements, most = [], 0, 1 if one_at_a_time() else CAUTIOUS_CASES
    for case in todo:
        batch.append(case)
        elements += 0 if case.skip_reason else case.cost
        if len(batch) >= most or elements >= BATCH_ELEMENTS:
            start = time.monotonic()
            yield batch
            is_quick = most > 1 and time.monotonic() - start < QUICK_SECONDS
            most = 1 if one_at_a_time() else BATCH_CASES if is_quick else CAUTIOUS_CASES
            batch, elements = [], 0
    if batch:
        yield batch


def _ask_first(batch: list[_Pending], declines: Declines) -> bool:
    """Whether the libraries were asked anything, which interrupts a dynamic sequence."""
    asked = []
    for one in batch:
        if declines.is_likely(case := one.case) and not (one.skip_reason or case.invalid or case.inferred[1]):
            one.is_likely_declined, one.was_asked = True, declines.is_worth_asking(case)
            asked += [one] * one.was_asked
    if asked:
        calls = [replace(call_of(one.case, None), prepare_only=True) for one in asked]
        for one, replies in zip(asked, declines.ask(calls), strict=True):
            one.declined = replies
    return bool(asked)


def _expect(batch: list[_Pending]) -> list[Together]:
    """Makes the references, and marks the cases that have none."""
    wanted = [one for one in batch if not one.is_likely_declined]
    groups = list(cases.together([one.case for one in wanted], [one.inputs for one in wanted]))
    joined = {at for group in groups for at in group.members}
    for at, one in enumerate(wanted):
        if not (at in joined or one.skip_reason or one.case.invalid):
            one.expectation = cases.expect(one.case, one.inputs)
            one.skip_reason = one.expectation.no_reference
    return groups


def _calls(batch: list[_Pending], previous: Case | None, repeated: Collection[int]) -> list[HostCall]:
    calls: list[HostCall] = []
    for at, one in enumerate(batch):
        case, first = one.case, len(calls)
        if not (one.skip_reason or one.declined):
            if case.before and not (previous and case.follows(previous)):
                calls += [call_of(earlier, inputs_of(earlier)) for earlier in case.earlier()]
            calls.append(call_of(case, one.inputs))
            one.calls = slice(first, len(calls))
            if at in repeated:
                one.repeat = len(calls)
                calls.append(calls[-1])
        previous = case if one.calls else None
    return calls


def _results(
    batch: list[_Pending], groups: list[Together], replies: list[HostReply], side: int
) -> list[CaseResult]:
    own = [
        one.declined[side] if one.declined else one.calls and _own_reply(replies[one.calls]) for one in batch
    ]
    places = [at for at, one in enumerate(batch) if not one.is_likely_declined]
    outputs = [reply.outputs if (reply := own[at]) else None for at in places]
    passes = {places[at]: ratio for group in groups for at, ratio in group.passes(outputs).items()}
    results = [_result(one, own[at], passes.get(at)) for at, one in enumerate(batch)]
    return [
        result if one.repeat is None else with_repeat(one.case, result, replies[one.repeat])
        for one, result in zip(batch, results, strict=True)
    ]


def _own_reply(replies: list[HostReply]) -> HostReply:
    """The last of a case's calls, unless the host was lost on the way to it."""
    for reply in replies:
        if reply.lost:
            break
    return reply


def _result(one: _Pending, reply: HostReply | None, passing_ratio: float | None = None) -> CaseResult:
    """`passing_ratio` is the error ratio of a case whose outputs have passed together with others."""
    if reply is None:
        assert one.skip_reason
        return CaseResult.not_run(one.skip_reason)
    if one.is_likely_declined and reply.failure is not Status.UNSUPPORTED:
        one.expectation = one.expectation or cases.expect(one.case, one.inputs)
        if why := one.expectation.no_reference:
            return CaseResult.not_run(why)
    checks = check_reply(reply, invalid=one.case.invalid)
    if passing_ratio is not None:
        checks.append(CheckResult(Check.VALUES, Status.PASS, error_ratio=passing_ratio))
    elif reply.outputs is not None and not one.case.invalid:
        one.expectation = one.expectation or cases.expect(one.case, one.inputs)
        checks += one.expectation.check(reply.outputs)
    # Whether the reference was good enough to pass a case is not known until it has been computed.
    judged = one.expectation if reply.outputs is not None else None
    return CaseResult(checks, reply, one.expectation, judged.skip_reason if judged else None)
