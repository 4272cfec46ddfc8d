"""Tries one mutant: does the suite catch it, and if not, does it differ from the original at all?"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import cases
from cases import Case, Generation
from farm.checking.checks import call_of, check
from farm.compare.pairs import SLOWER
from farm.host.calls import HostCall
from farm.host.host import Host, Manner
from farm.host.replies import HostReply
from farm.mutation.faults import PERFORMANCE
from farm.mutation.mutants import Mutant
from farm.results.case_result import CaseResult
from farm.results.statuses import FAILING, Status

# Operators take turns in steps of this many cases, since most mutants fall to one of the first few.
STEP = 48
OTHER_SEED = 1_000_003


@dataclass
class Original:
    """What the unchanged library did on the suite's cases of one operator."""

    cases: list[Case]
    statuses: list[str] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    # The first lines of the functions that were entered, by file.
    entered: dict[str, set[int]] = field(default_factory=dict)

    def meets(self, mutant: Mutant) -> bool:
        return any(line in mutant.lines for line in self.entered.get(mutant.path, ()))


@dataclass(frozen=True)
class Trial:
    mutant: Mutant
    # caught, slower (caught by its simulated time alone), survived or equivalent.
    result: str
    # The case that caught it, or on which it differs.
    witness: str = ""


class _Variant:
    """The host, running the library as `mutation` says."""

    def __init__(self, host: Host, **mutation: Any) -> None:
        self.host = host
        self.options = {"mutation": host.options["mutation"] | mutation}

    def run(self, calls: Sequence[HostCall]) -> list[HostReply]:
        with self.host.calling(Manner.HURRY):
            return self.host.run(
                [replace(call, options=(call.options or {}) | self.options) for call in calls]
            )


def observe(host: Host, op: str, todo: list[Case]) -> Original:
    original = Original(todo)
    for _, [outcome] in check(todo, [_Variant(host, trace=op)]):
        original.statuses.append(outcome.status)
        original.times.append(outcome.report.time_us or 0)
        for path, line in outcome.report.entered:
            original.entered.setdefault(path, set()).add(line)
    return original


class Trials:
    """`host` runs the mutants and `unchanged` the original, whose answers are kept from one to the next."""

    def __init__(
        self,
        host: Host,
        unchanged: Host,
        originals: dict[str, Original],
        generations: Sequence[Generation],
        live_cases: int,
    ) -> None:
        self.host, self.unchanged, self.originals, self.live_cases = host, unchanged, originals, live_cases
        self.others = {one.op: replace(one, seed=one.seed + OTHER_SEED) for one in generations}
        self._known: dict[tuple[str, int], list[tuple[Any, float]]] = {}

    def __call__(self, mutant: Mutant) -> Trial:
        edit = {name: getattr(mutant, name) for name in ("path", "start", "stop", "text")}
        variant = _Variant(self.host, edit=edit)
        ops = [op for op, original in self.originals.items() if original.meets(mutant)]
        slower = ""
        for case, outcome, status, time_us in self._suite(variant, ops):
            if _is_new_failure(outcome, status):
                return Trial(mutant, "caught", f"{outcome.status}: {case.describe()}")
            if not slower and outcome.status == Status.PASS and _is_slower(outcome.report.time_us, time_us):
                slower = case.describe()
            if slower and mutant.category == PERFORMANCE:
                return Trial(mutant, "slower", slower)
        if witness := self._difference(mutant, variant, [op for op in ops if op in self.others]):
            return Trial(mutant, "slower" if slower else "survived", slower or witness)
        return Trial(mutant, "equivalent")

    def _suite(self, variant: _Variant, ops: list[str]) -> Iterator[tuple[Case, CaseResult, str, float]]:
        """Each case with the mutant's outcome, and the original's status and time."""
        for start in range(0, max(len(self.originals[op].cases) for op in ops), STEP):
            for original in (self.originals[op] for op in ops):
                checked = check(original.cases[start : start + STEP], [variant])
                for at, (case, [outcome]) in enumerate(checked, start):
                    yield case, outcome, original.statuses[at], original.times[at]

    def _difference(self, mutant: Mutant, variant: _Variant, ops: list[str]) -> str | None:
        for start in range(0, -(-self.live_cases // max(1, len(ops))), STEP):
            for op in ops:
                todo = list(self.others[op].cases(start, start + STEP))
                calls = [call_of(case, cases.make_inputs(case)) for case in todo]
                if (op, start) not in self._known:
                    self._known[op, start] = list(_traces(self.unchanged.run(calls)))
                for case, old, new in zip(
                    todo, self._known[op, start], _traces(variant.run(calls)), strict=True
                ):
                    if old[0] != new[0] or (mutant.category == PERFORMANCE and _is_slower(new[1], old[1])):
                        return case.describe()
        return None


def _is_new_failure(outcome: CaseResult, before: str) -> bool:
    """What a run against the original would report as new."""
    lost = (before, outcome.status) == (Status.PASS, Status.UNSUPPORTED)
    return lost or (before not in FAILING and outcome.status in FAILING)


def _is_slower(time_us: float | None, before: float) -> bool:
    return (time_us or 0) >= before * SLOWER > 0


def _traces(answers: Iterable[HostReply]) -> Iterator[tuple[Any, float]]:
    """The output bits and hazards of each answer, and its simulated time."""
    for answer in answers:
        report = answer.report
        bits = [(one.dtype, one.shape, zlib.crc32(one.tobytes())) for one in answer.outputs or ()]
        hazards = [hazard.kind for hazard in report.hazards]
        yield (answer.failure, bits, hazards), report.time_us or 0
