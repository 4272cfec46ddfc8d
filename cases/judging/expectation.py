"""What a case must give, and the verdict on what it gave."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cases.case import Case, Excuse
from cases.defining.measures import excuse_for
from cases.defining.registry import specs
from cases.dtypes import NUMPY, Array
from cases.errors import InvalidCallError, NotCoveredError
from cases.judging import symptoms
from cases.judging.intervals import Intervals, intervals
from cases.judging.rules import clear_pass, shares_under
from cases.references.reference import targets_of
from cases.rule import Rule
from cases.target import Target

_ROUNDING_SIZED = 2.0**-7  # of the output's scale: what 16-bit arithmetic loses
_DEFAULT = Rule()
_SEVERITY = {"pass": 0, "imprecise": 1, "wrong": 2}


class Verdict(NamedTuple):
    status: str  # pass, imprecise or wrong; or the status of the excuse
    share: float  # the worst error as a share of its bound; may be infinite
    symptom: str = ""
    message: str = ""


_FAULTLESS = Verdict("pass", 0.0)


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

    def _misfit(self, outputs: Sequence[Array]) -> tuple[str, str] | None:
        """The symptom and its message, if the outputs cannot be compared element by element."""
        if self.case.invalid:
            return "accepted", "an invalid call was accepted"
        if len(outputs) != len(self.targets):
            return "count", f"expected {len(self.targets)} outputs, got {len(outputs)}"
        for position, (target, output) in enumerate(zip(self.targets, outputs, strict=True)):
            if output.shape != target.shape:
                found = f"expected shape {list(target.shape)}, got {list(output.shape)}"
                return "shape", self._naming(position, found)
            if output.dtype != NUMPY[target.dtype]:
                return "dtype", self._naming(position, f"expected dtype {target.dtype}, got {output.dtype}")
        return None

    def _naming(self, position: int, message: str) -> str:
        return f"output {position}: {message}" if len(self.targets) > 1 else message

    @np.errstate(all="ignore")
    def judge(self, outputs: Sequence[Array]) -> Verdict:
        """The verdict on the worst output. An ill-conditioned case can fail, but not pass."""
        if self.excuse and not self.targets:
            return Verdict(self.excuse[0], 0.0, "", self.excuse[1])
        if misfit := self._misfit(outputs):
            return Verdict("wrong", math.inf, *misfit)
        worst = _FAULTLESS
        for position, output in enumerate(outputs):
            verdict = self._judge_one(position, output.ravel())
            if (_SEVERITY[verdict.status], verdict.share) > (_SEVERITY[worst.status], worst.share):
                worst = verdict
        return Verdict("skipped", 0.0, "", self.excuse[1]) if self.excuse and worst.share <= 1 else worst

    def _judge_one(self, position: int, actual: Array) -> Verdict:
        target, rule = self.targets[position], self.rule(position)
        if (share := clear_pass(rule, target, actual)) is not None:
            return Verdict("pass", share)
        share, shares = shares_under(rule, target, actual)
        if share <= 1:
            return Verdict("pass", share)
        bad = shares >= min(shares.max(), np.nextafter(1, 2))
        slight = bool(target.near(actual, _ROUNDING_SIZED)[bad].all())
        symptom, message = symptoms.read(target, actual, bad, shares, slight=slight)
        if rule.name != "default":
            message += f" (rule {rule.name})"
        return Verdict("imprecise" if slight else "wrong", share, symptom, self._naming(position, message))

    def limits(self) -> list[Intervals]:
        """For each output, the interval in which each element is right."""
        with np.errstate(all="ignore"):
            return [intervals(target, self.rule(at)) for at, target in enumerate(self.targets)]

    def explain(self, outputs: Sequence[Array]) -> dict[str, Any]:
        """For people: the verdict, and for the worst output its worst elements and a map of its errors."""
        verdict = self.judge(outputs)
        told = {"status": verdict.status, "symptom": verdict.symptom, "message": verdict.message}
        if self._misfit(outputs) or not outputs:
            return {**told, "output": None, "shape": [], "failing": 0, "worst": [], "map": []}
        with np.errstate(all="ignore"):
            flat = [output.ravel() for output in outputs]
            judged = [shares_under(self.rule(at), self.targets[at], out) for at, out in enumerate(flat)]
            worst = max(range(len(judged)), key=lambda at: judged[at][0])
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
