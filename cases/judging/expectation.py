"""What a case must give, and the verdict on what it gave."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from cases.case import Case
from cases.catalogue import specs
from cases.defining.complex_forms import has_complex
from cases.dtypes import ARRAY_DTYPES, NUMPY, Array, is_float
from cases.errors import InvalidCallError, NotCoveredError
from cases.evaluating.complex_cases import expected_of_complex
from cases.evaluating.expected_output import ExpectedOutput
from cases.evaluating.own_references import expected_as_saved, expected_of_golden, expected_of_ttk
from cases.evaluating.reference import expected_outputs_of
from cases.generating.inputs import make_array
from cases.goldens.plain import Golden
from cases.goldens.ttk_scripts import HookFailed, ttk_golden
from cases.judging import symptoms
from cases.judging.check_result import ACCEPTED, Check, CheckResult, worst_of
from cases.judging.evidence import Survey, survey, why_no_evidence
from cases.judging.intervals import Intervals, intervals
from cases.judging.rules import element_ratios, judged_stretches
from cases.judging.wrong_elements import WrongElements
from cases.measures import reference_failure, skip_reason_for
from cases.references.compiled.recorded import Recording, recorded, recording
from cases.rule import Rule
from cases.shapes import Output
from cases.statuses import SkipReason, Status

_DEFAULT = Rule()
_RIGHT_FORM = CheckResult(Check.FORM, Status.PASS, error_ratio=0.0)


def rule_for(case: Case, position: int, dtype: str) -> Rule:
    """The rule that judges one output of a case."""
    return (case.rule or _DEFAULT).applied_to(case.op, position, dtype)


def _wrong_elements(rule: Rule, expected: ExpectedOutput, actual: Array) -> WrongElements:
    def gathered(*, little_memory: bool) -> WrongElements:
        wrong = WrongElements(rule, expected.shape, actual.size)
        for stretch in judged_stretches(rule, expected, actual, little_memory=little_memory):
            wrong.add(stretch)
        return wrong

    with suppress(MemoryError):  # or a right output would pass, and a wrong one only be too large to judge
        return gathered(little_memory=False)
    return gathered(little_memory=True)


@dataclass(slots=True)
class Expectation:
    case: Case
    expected: Sequence[ExpectedOutput] = ()
    no_reference: SkipReason | None = None  # why nothing is expected
    agreement: Callable[..., Array] | None = None  # the spec's, given the outputs alone
    _doubts: dict[int, str | None] = field(default_factory=dict)  # by position, as they are found out

    def _doubt(self, position: int, found: Survey | None = None) -> str | None:
        if position not in self._doubts:
            with np.errstate(all="ignore"), recording(Recording.ON):
                why = why_no_evidence(self.expected[position].recorded(), self.rule(position), found)
            self._doubts[position] = why and self._naming(position, why)
        return self._doubts[position]

    @property
    def no_evidence(self) -> dict[int, str]:
        """By position: why an output cannot pass. Before `check`, this takes a pass over each output."""
        return {at: why for at in range(len(self.expected)) if (why := self._doubt(at))}

    @property
    def skip_reason(self) -> SkipReason | None:
        return self.no_reference or next(map(SkipReason.skipped, self.no_evidence.values()), None)

    def rule(self, position: int) -> Rule:
        return rule_for(self.case, position, self.expected[position].dtype)

    def _naming(self, position: int, message: str) -> str:
        return f"output {position}: {message}" if len(self.expected) > 1 else message

    def _wrong_forms(self, outputs: Sequence[Array]) -> Iterator[CheckResult]:
        def wrong(symptom: str, message: str, got: object, position: int | None = None) -> CheckResult:
            message = message if position is None else self._naming(position, message)
            return CheckResult(
                Check.FORM, Status.WRONG, symptom, message, position, math.inf, ways=(str(got),)
            )

        if len(outputs) != len(self.expected):
            yield wrong("count", f"expected {len(self.expected)} outputs, got {len(outputs)}", len(outputs))
        for position, (expected, output) in enumerate(zip(self.expected, outputs, strict=False)):
            dtype, shape = expected.form
            if output.shape != shape:
                got = list(output.shape)
                yield wrong("shape", f"expected shape {list(shape)}, got {got}", got, position)
            if output.dtype != ARRAY_DTYPES[dtype]:
                message = f"expected dtype {dtype}, got {output.dtype}"
                yield wrong("dtype", message, output.dtype, position)
                # Values are judged after a cast, which would make 3.75 a right 3, and 2 a right True.
                if (
                    not is_float(expected.dtype)
                    and (output.real.astype(NUMPY[expected.dtype]) != output).any()
                ):
                    yield wrong("dtype", f"{message}, with values that do not fit", "misfit", position)

    def _comparable(self, outputs: Sequence[Array]) -> Iterator[tuple[int, Array]]:
        """Each output that has the right number of elements, flat. A wrong form does not hide its values."""
        for position, (expected, output) in enumerate(zip(self.expected, outputs, strict=False)):
            if expected.is_complex:
                output = np.stack([output.real, output.imag], -1)
            if output.size == expected.value.size:
                if output.dtype != NUMPY[expected.dtype]:
                    output = output.real.astype(
                        np.float64 if is_float(expected.dtype) else NUMPY[expected.dtype]
                    )
                yield position, output.ravel()

    @np.errstate(all="ignore")
    def check(self, outputs: Sequence[Array]) -> list[CheckResult]:
        """The outputs' form, and each one's values. An ill-conditioned output can fail, but not pass."""
        if self.no_reference:
            return [CheckResult(Check.VALUES, self.no_reference.status, message=self.no_reference.message)]
        if self.case.invalid:
            return [ACCEPTED]
        results = list(self._wrong_forms(outputs)) or [_RIGHT_FORM]
        for position, actual in self._comparable(outputs):
            result = self._check_values(position, actual)
            if not result.failed and (why := self._doubt(position)):
                result = CheckResult(Check.VALUES, Status.SKIPPED, "", why, position, 0.0)
            results.append(result)
        if self.agreement and not any(result.failed for result in results):
            results[-1] = self._disagreement(self.agreement(*outputs)) or results[-1]
        return results

    def _disagreement(self, agrees: Array) -> CheckResult | None:
        """For outputs that are each right alone."""
        if agrees.all():
            return None
        position, first = len(self.expected) - 1, np.argwhere(~agrees)[0].tolist()
        message = f"{np.count_nonzero(~agrees)} of {agrees.size} elements do not belong to the other outputs"
        message = self._naming(position, f"{message}; the first is at {first}")
        return CheckResult(Check.VALUES, Status.WRONG, "values", message, position, math.inf)

    def judge(self, outputs: Sequence[Array]) -> CheckResult:
        """The worst result of `check`."""
        return worst_of(self.check(outputs))

    def _check_values(self, position: int, actual: Array) -> CheckResult:
        expected, rule = self.expected[position], self.rule(position)
        with recording(Recording.ON):
            ratios = element_ratios(rule, large := expected.recorded(), recorded(actual))
            found = None if ratios is None else survey(large, rule, ratios)
        self._doubt(position, found)
        if found and found.worst_ratio <= 1:
            return CheckResult(Check.VALUES, Status.PASS, "", "", position, found.worst_ratio)
        wrong = _wrong_elements(rule, expected, actual)
        if (ratio := wrong.error_ratio) <= 1:
            return CheckResult(Check.VALUES, Status.PASS, "", "", position, ratio)
        symptom, message = symptoms.read(wrong, expected.dtype)
        if rule.name == "cosine" or ratio > wrong.worst["share"]:
            message += f" (rule {rule.name}: the whole output is at {ratio:.3g} times its limit)"
        elif rule.name != "default":
            message += f" (rule {rule.name})"
        status = Status.WRONG if wrong.gross_regions else Status.IMPRECISE
        message = self._naming(position, message)
        return wrong.with_extent(CheckResult(Check.VALUES, status, symptom, message, position, ratio))

    def limits(self) -> list[Intervals]:
        """For each output, the interval in which each element is right."""
        with np.errstate(all="ignore"):
            return [intervals(expected.whole(), self.rule(at)) for at, expected in enumerate(self.expected)]

    def explain(self, outputs: Sequence[Array]) -> dict[str, Any]:
        """For people: the verdict, and for the worst output its worst elements and a map of its errors."""
        verdict = worst_of(results := self.check(outputs))
        ratios = {result.position: result.error_ratio for result in results}
        summary = {"status": verdict.status, "symptom": verdict.symptom, "message": verdict.message}
        flat = dict(self._comparable(outputs))
        if verdict.check != Check.VALUES or not flat:
            return {**summary, "output": None, "shape": [], "failing": 0, "worst": [], "map": []}
        worst = max(flat, key=lambda at: ratios.get(at, 0.0))
        rule, expected = self.rule(worst), self.expected[worst]
        with np.errstate(all="ignore"):
            picture = symptoms.picture(rule, expected.shape, judged_stretches(rule, expected, flat[worst]))
        return {**summary, "output": worst, **picture}


def _expected_outputs(case: Case, inputs: Sequence[Any], outputs: Sequence[Output]) -> list[ExpectedOutput]:
    if case.expected:
        return expected_as_saved(case, [make_array(tensor, case.seed, 0) for tensor in case.expected])
    if isinstance(inputs, HookFailed):
        raise inputs.error
    if case.outputs:
        if not (script := ttk_golden(case.op)):
            raise NotCoveredError(f"the golden script of {case.op} is not among the run's specs")
        return expected_of_ttk(script, case, inputs)
    if isinstance(spec := specs()[case.op], Golden):
        return expected_of_golden(spec, case, inputs)
    if spec.complex and has_complex(case.inputs):
        return expected_of_complex(spec, case, inputs, outputs)
    return expected_outputs_of(spec, case, inputs, outputs)


def _why_it_raised(case: Case, inputs: Sequence[Any], error: Exception) -> SkipReason:
    if case.expected:
        return SkipReason(Status.SKIPPED, str(error), reference_failed=True)
    script = inputs.hook if isinstance(inputs, HookFailed) else ttk_golden(case.op) if case.outputs else None
    is_golden = script or isinstance(specs()[case.op], Golden)
    is_edge = not all(tensor.size and tensor.ndim for tensor in case.tensors)
    if is_golden and is_edge and not isinstance(error, ImportError | NameError | TimeoutError):
        return SkipReason.skipped(f"the golden of {case.op} raises on an empty or 0-d input")
    return reference_failure(case.op, error, script and script.function)


@np.errstate(all="ignore")
def expect(case: Case, inputs: Sequence[Any]) -> Expectation:
    """The reference and its bounds, for any number of verdicts. The inputs must not change before those."""
    if case.invalid:
        return Expectation(case, no_reference=case.skip_reason)
    outputs, skip_reason = case.inferred
    if skip_reason:
        return Expectation(case, no_reference=skip_reason)
    try:
        expected_outputs = _expected_outputs(case, inputs, outputs)
    except (InvalidCallError, NotCoveredError) as error:
        return Expectation(case, no_reference=skip_reason_for(error))
    except MemoryError:
        why = "the reference needs more memory than NPU_FARM_MEMORY_GB allows"
        return Expectation(case, no_reference=SkipReason.skipped(why))
    except Exception as error:  # a faulty spec, perhaps a user's, must cost one case and not the run
        return Expectation(case, no_reference=_why_it_raised(case, inputs, error))
    if case.conventions.flushes_subnormals:
        expected_outputs = [expected._replace(flushes_subnormals=True) for expected in expected_outputs]
    expectation = Expectation(case, expected_outputs)
    if not case.listed_outputs and (spec := specs()[case.op]).agreement:
        expectation.agreement = partial(spec.agreement, *spec.padded(inputs), **(spec.defaults | case.attrs))
    return expectation
