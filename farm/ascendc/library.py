"""A snapshot's operators as the farm sees them. Their host code is compiled when it is first needed."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from zlib import crc32

import cases
from ascendc.project.definition import Definition
from ascendc.project.manifest import Manifest
from ascendc.project.names import plain
from ascendc.project.requests import Action, BuildError, NotBuiltError, OperatorCall, Request
from cases import Case
from cases.statuses import Status
from farm.ascendc.binding import Binding, OwnTerms, check_settings
from farm.ascendc.meanings import meanings, possible_ops, short_name
from farm.errors import UsageError
from farm.host.calls import HostCall
from farm.host.replies import HostReply
from farm.libraries.building import BuildError as LibraryBuildError
from farm.libraries.installing import Installation
from farm.project.ascendc import OperatorSettings
from farm.project.settings import FILENAME

# As the cost of a call, this gives a build about twenty minutes.
BUILD_COST = 240e6
Send = Callable[[Sequence[HostCall]], list[HostReply]]


@dataclass
class Operator:
    key: str
    name: str
    settings: OperatorSettings
    # One of these is set once its host code has been compiled.
    definition: Definition | None = None
    failure: HostReply | None = None
    problem: str = field(default="no operator of the farm has its name", init=False)

    @cached_property
    def possible_ops(self) -> list[str | None]:
        return possible_ops(self.name, self.settings)

    @cached_property
    def binding(self) -> Binding | None:
        """With none, `problem` says why."""
        assert self.definition
        problems = []
        for meaning in meanings(self.definition, self.settings):
            check_settings(self.definition, self.settings, meaning)
            binding = Binding(self.definition, self.settings, meaning)
            if binding.problem is None:
                return binding
            problems.append(binding.problem)
        self.problem = (
            problems[0] if problems else "its arguments are not those of CANN's operator of this name"
        )
        return None

    @cached_property
    def own_terms(self) -> OwnTerms:
        assert self.definition
        check_settings(self.definition, self.settings, None)
        return OwnTerms(self.definition, self.settings)

    @property
    def op(self) -> str | None:
        """Ours that it stands for. Until its definition is known, this goes by its name alone."""
        if self.definition:
            return self.binding.spec.name if self.binding else None
        return next(filter(None, self.possible_ops), None)


class OperatorLibrary:
    """Puts calls of our operators to a host that has loaded `ascendc.adapter`."""

    def __init__(self, installation: Installation, send: Send) -> None:
        assert installation.folder
        self._title, self._send = installation.title, send
        self._folder: Path = installation.folder
        self._settings = installation.project.ascendc
        self._by_op: dict[str, list[Operator]] = {}

    @cached_property
    def operators(self) -> list[Operator]:
        listed = Manifest.read(self._folder).operators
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
            self._by_op[case.op] = [one for one in self.compile_for([case.op]) if one.op == case.op]
        if self._by_op[case.op] and not case.outputs:
            return ((one, False) for one in self._by_op[case.op])
        named = [one for one in self.operators if plain(one.name) == plain(case.op)]
        named = named or [one for one in self.operators if short_name(one.name) == plain(case.op)]
        return ((one, True) for one in self._described(named if case.listed_outputs else []))

    def _translated(self, case: Case | None) -> tuple[str, OperatorCall] | HostReply:
        """The operator that takes the case, and its call. Several that do so share the cases."""
        if case is None or case.invalid:
            return _unsupported("CANN checks calls above the kernel, and runs graphs there")
        taken, refusals = [], []
        for operator, in_own_terms in self._operators_for(case):
            binding = None if operator.failure else operator.own_terms if in_own_terms else operator.binding
            try:
                taken.append(operator.failure if binding is None else (operator.key, binding.call(case)))
            except NotImplementedError as reason:
                refusals.append(f"{operator.key}: {reason}")
        if not taken:
            return _unsupported(
                refusals[0] if refusals else f"no operator of the project stands for {case.op}"
            )
        chosen = taken[crc32(str(case.seed).encode()) % len(taken)]
        assert chosen
        return chosen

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
