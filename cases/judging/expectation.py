"""What a case must give, and the verdict on what it gave."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.case import Case, Excuse
from cases.defining.measures import excuse_for
from cases.defining.registry import specs
from cases.dtypes import NUMPY, Array, is_float
from cases.errors import InvalidCallError, NotCoveredError
from cases.judging import symptoms
from cases.judging.check_result import ACCEPTED, Check, CheckResult, worst_of
from cases.judging.extent import with_extent
from cases.judging.intervals import Intervals, intervals
from cases.judging.rules import clear_pass, shares_under
from cases.references.reference import targets_of
from cases.rule import Rule
from cases.statuses import Status
from cases.target import Target

_ROUNDING_SIZED = 2.0**-7  # of the output's scale: what 16-bit arithmetic loses
_DEFAULT = Rule()
_RIGHT_FORM = CheckResult(Check.FORM, Status.PASS, error_ratio=0.0)


def rule_for(case: Case, position: int, dtype: str) -> Rule:
    """The rule that judges one output of a case."""
    return (case.rule or _DEFAULT).applied_to(case.op, position, dtype)


@dataclass(slots=True)
class Expectation:
    case: Case
    targets: Sequence[Target] = ()
    excuse: Excuse | None = None

    def rule(self, position: int) -> Rule:
        return rule_for(self.case, position, self.targets[position].dtype)

    def _naming(self, position: int, message: str) -> str:
        return f"output {position}: {message}" if len(self.targets) > 1 else message

    def _wrong_forms(self, outputs: Sequence[Array]) -> Iterator[CheckResult]:
        def wrong(symptom: str, message: str, got: object, position: int | None = None) -> CheckResult:
            message = message if position is None else self._naming(position, message)
            return CheckResult(
                Check.FORM, Status.WRONG, symptom, message, position, math.inf, ways=(str(got),)
            )

        if len(outputs) != len(self.targets):
            yield wrong("count", f"expected {len(self.targets)} outputs, got {len(outputs)}", len(outputs))
        for position, (target, output) in enumerate(zip(self.targets, outputs, strict=False)):
            if output.shape != target.shape:
                got = list(output.shape)
                yield wrong("shape", f"expected shape {list(target.shape)}, got {got}", got, position)
            if output.dtype != NUMPY[target.dtype]:
                yield wrong(
                    "dtype", f"expected dtype {target.dtype}, got {output.dtype}", output.dtype, position
                )

    def _comparable(self, outputs: Sequence[Array]) -> Iterator[tuple[int, Array]]:
        """Each output that has the right number of elements, flat. A wrong form does not hide its values."""
        for position, (target, output) in enumerate(zip(self.targets, outputs, strict=False)):
            if output.size == target.value.size:
                if output.dtype != NUMPY[target.dtype]:
                    output = output.real.astype(np.float64 if is_float(target.dtype) else NUMPY[target.dtype])
                yield position, output.ravel()

    @np.errstate(all="ignore")
    def check(self, outputs: Sequence[Array]) -> list[CheckResult]:
        """The outputs' form, and each one's values. An ill-conditioned case can fail, but not pass."""
        if self.excuse and not self.targets:
            return [CheckResult(Check.VALUES, Status(self.excuse[0]), message=self.excuse[1])]
        if self.case.invalid:
            return [ACCEPTED]
        results = list(self._wrong_forms(outputs)) or [_RIGHT_FORM]
        for position, actual in self._comparable(outputs):
            result = self._check_values(position, actual)
            if self.excuse and not result.failed:
                result = CheckResult(Check.VALUES, Status.SKIPPED, "", self.excuse[1], position, 0.0)
            results.append(result)
        return results

    def judge(self, outputs: Sequence[Array]) -> CheckResult:
        """The worst result of `check`."""
        return worst_of(self.check(outputs))

    def _check_values(self, position: int, actual: Array) -> CheckResult:
        target, rule = self.targets[position], self.rule(position)
        if (share := clear_pass(rule, target, actual)) is not None:
            return CheckResult(Check.VALUES, Status.PASS, "", "", position, share)
        share, shares = shares_under(rule, target, actual)
        if share <= 1:
            return CheckResult(Check.VALUES, Status.PASS, "", "", position, share)
        bad = shares >= min(shares.max(), np.nextafter(1, 2))
        gross = bad & ~target.near(actual, _ROUNDING_SIZED)
        slight = not gross.any()
        symptom, message = symptoms.read(target, actual, bad, shares, slight=slight)
        if rule.name != "default":
            message += f" (rule {rule.name})"
        status = Status.IMPRECISE if slight else Status.WRONG
        result = CheckResult(Check.VALUES, status, symptom, self._naming(position, message), position, share)
        return with_extent(result, target.value, actual, bad, gross)

    def limits(self) -> list[Intervals]:
        """For each output, the interval in which each element is right."""
        with np.errstate(all="ignore"):
            return [intervals(target, self.rule(at)) for at, target in enumerate(self.targets)]

    def explain(self, outputs: Sequence[Array]) -> dict[str, Any]:
        """For people: the verdict, and for the worst output its worst elements and a map of its errors."""
        verdict = self.judge(outputs)
        told = {"status": verdict.status, "symptom": verdict.symptom, "message": verdict.message}
        flat = dict(self._comparable(outputs))
        if verdict.check != Check.VALUES or not flat:
            return {**told, "output": None, "shape": [], "failing": 0, "worst": [], "map": []}
        with np.errstate(all="ignore"):
            judged = {at: shares_under(self.rule(at), self.targets[at], out) for at, out in flat.items()}
            worst = max(judged, key=lambda at: judged[at][0])
            picture = symptoms.picture(self.targets[worst], flat[worst], judged[worst][1])
        return {**told, "output": worst, **picture}


@np.errstate(all="ignore")
def expect(case: Case, inputs: Sequence[Any]) -> Expectation:
    """Compute the reference and its bounds. It serves any number of verdicts."""
    if case.invalid:
        return Expectation(case, excuse=case.excuse)
    outputs, excuse = case.inferred
    if excuse:
        return Expectation(case, excuse=excuse)
    try:
        targets = targets_of(specs()[case.op], case, inputs, outputs)
    except (InvalidCallError, NotCoveredError) as error:
        return Expectation(case, excuse=excuse_for(error))
    except Exception as error:  # a faulty spec, perhaps a user's, must cost one case and not the run
        return Expectation(case, excuse=("unsupported", f"the reference failed: {error!r:.200}"))
    expectation = Expectation(case, targets)
    vague = 0
    for at, target in enumerate(targets):
        vague += target.vague and _unchecked(target, expectation.rule(at))
    if vague and 2 * vague > sum(target.value.size for target in targets):
        expectation.excuse = "skipped", "ill-conditioned: sound implementations may give almost anything"
    return expectation


def _unchecked(target: Target, rule: Rule) -> int:
    """A named rule has tolerances of its own, so only what is undefined escapes it."""
    if rule.name == "default" or target.bound is None:
        return target.vague
    return int(np.count_nonzero(np.isnan(target.bound)))
