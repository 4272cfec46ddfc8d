"""A snapshot's operators as the farm sees them. Their host code is compiled when it is first needed."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import cases
from ascendc.project.definition import Definition
from ascendc.project.manifest import Manifest
from ascendc.project.names import plain
from ascendc.project.requests import Action, BuildError, NotBuiltError, OperatorCall, Request
from cases import Case
from cases.statuses import Status
from farm.ascendc.meanings import short_name
from farm.ascendc.operators import Operator
from farm.errors import UsageError
from farm.host.calls import HostCall
from farm.host.replies import HostReply
from farm.libraries.building import BuildError as LibraryBuildError
from farm.libraries.installing import Installation
from farm.project.settings import FILENAME

# As the cost of a call, this gives a build about twenty minutes.
BUILD_COST = 240e6
Send = Callable[[Sequence[HostCall]], list[HostReply]]


class OperatorLibrary:
    """Puts calls of our operators to a host that has loaded `ascendc.adapter`."""

    def __init__(self, installation: Installation, send: Send) -> None:
        assert installation.folder
        self._title, self._send = installation.title, send
        self._folder: Path = installation.folder
        self._settings = installation.project.ascendc
        self._by_op: dict[str, list[Operator]] = {}

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.read(self._folder)

    @cached_property
    def operators(self) -> list[Operator]:
        listed = self.manifest.operators
        for name, table in self._settings.operators.items():
            if table.op and table.op not in cases.specs():
                problem = cases.unknown("operator", table.op, cases.specs())
                raise UsageError(f"{FILENAME}: ascendc.operators.{name}.op: {problem}")
        return [Operator(key, one.name, self._settings.of(one.name)) for key, one in listed.items()]

    def compile_for(self, ops: Collection[str] | None) -> list[Operator]:
        """The operators that may stand for one of these, or for any of ours."""
        return self._described(
            [
                one
                for one in self.operators
                if any(ops is None or op in (None, *ops) for op in one.possible_ops)
            ]
        )

    def _described(self, operators: list[Operator]) -> list[Operator]:
        new = [one for one in operators if not (one.definition or one.failure)]
        request = Request(action=Action.DESCRIBE)
        replies = self._send([HostCall(one.key, [], dict(request), [], cost=BUILD_COST) for one in new])
        for operator, reply in zip(new, replies, strict=True):
            if reply.outputs:
                operator.definition = Definition.of(operator.name, json.loads(reply.outputs[0].tobytes()))
            else:
                operator.failure = self._failed_build(operator.key, reply)
        return operators

    def _failed_build(self, key: str, reply: HostReply) -> HostReply:
        """A library of one operator does not build. Among several, only that operator's cases fail."""
        if reply.cause == BuildError.__name__ and len(self.operators) == 1:
            raise LibraryBuildError(f"{self._title} does not build: {reply.message}")
        return replace(reply, message=f"{key}: {reply.message}")

    def _operators_for(self, case: Case) -> Iterator[tuple[Operator, bool]]:
        """Each with whether the case is in its own terms."""
        if case.op not in self._by_op:
            self._by_op[case.op] = [one for one in self.compile_for([case.op]) if case.op in one.ops]
        if self._by_op[case.op] and not case.outputs:
            return ((one, False) for one in self._by_op[case.op])
        named = [one for one in self.operators if plain(one.name) == plain(case.op)]
        named = named or [one for one in self.operators if short_name(one.name) == plain(case.op)]
        return ((one, True) for one in self._described(named if case.listed_outputs else []))

    def _translated(self, case: Case | None) -> tuple[str, OperatorCall] | HostReply:
        """The operator that takes the case, and its call. Several that do so share the cases."""
        if case is None or case.invalid:
            return _unsupported("invalid calls and graphs never reach an Ascend C kernel")
        taken: list[tuple[str, OperatorCall] | HostReply] = []
        refusals = []
        for operator, in_own_terms in self._operators_for(case):
            if operator.failure:
                taken.append(operator.failure)
                continue
            binding = operator.own_terms if in_own_terms else operator.binding(case.op)
            assert binding
            try:
                taken.append((operator.key, binding.call(case)))
            except NotImplementedError as reason:
                refusals.append(f"{operator.key}: {reason}")
        if not taken:
            return _unsupported(
                refusals[0] if refusals else f"no operator of the project stands for {case.op}"
            )
        return taken[case.seed % len(taken)]

    def run(self, calls: Sequence[HostCall], action: Action = Action.RUN) -> list[HostReply]:
        replies: dict[int, HostReply] = {}
        requests: dict[int, HostCall] = {}
        for at, call in enumerate(calls):
            translated = self._translated(call.case)
            if isinstance(translated, HostReply):
                replies[at] = translated
            else:
                key, request = translated[0], Request(action=action, call=translated[1])
                requests[at] = replace(call, op=key, signature=[], attrs=dict(request))
        replies |= self._answers(requests)
        return [replies[at] for at in range(len(calls))]

    def _answers(self, requests: dict[int, HostCall]) -> dict[int, HostReply]:
        """A call whose kernel is not built yet is sent again after the build, which has more time."""
        replies = dict(zip(requests, self._send(list(requests.values())), strict=True))
        waiting = {
            at: reply.message for at, reply in replies.items() if reply.cause == NotBuiltError.__name__
        }
        builds = {unit: requests[at] for at, unit in waiting.items()}
        asked = [
            replace(one, attrs=one.attrs | {"action": Action.BUILD}, cost=BUILD_COST)
            for one in builds.values()
        ]
        failed = {
            unit: self._failed_build(builds[unit].op, reply)
            for unit, reply in zip(builds, self._send(asked), strict=True)
            if reply.failure
        }
        again = [at for at, unit in waiting.items() if unit not in failed]
        replies |= zip(again, self._send([requests[at] for at in again]), strict=True)
        return replies | {at: failed[unit] for at, unit in waiting.items() if unit in failed}


def _unsupported(reason: str) -> HostReply:
    return HostReply(failure=Status.UNSUPPORTED, message=reason)
