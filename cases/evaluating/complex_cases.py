"""The reference of a case with complex inputs. An output's real and imaginary part each get a bound."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cases.case import Case
from cases.defining.complex_forms import SELECTORS, real_parts
from cases.defining.spec import Spec
from cases.dtypes import COMPLEX, Array, limits, part_dtype
from cases.evaluating.expected_output import ExpectedOutput
from cases.evaluating.reference import expected_outputs_of, lifted_inputs
from cases.references.complex_numbers import Complex
from cases.shapes import Output


def _part(item: Any, name: str) -> Any:
    if isinstance(item, list):
        return [_part(member, name) for member in item]
    return None if item is None else np.array(getattr(item, name))


def _paired(real: ExpectedOutput, imag: ExpectedOutput, *, multiplies: bool) -> ExpectedOutput:
    parts = real.whole(), imag.whole()
    value = np.stack([part.value for part in parts], -1)
    bound = np.stack([np.zeros(()) if part.bound is None else part.bound for part in parts], -1)
    if multiplies:
        is_infinite = ~(np.abs(value) + bound <= limits(real.dtype).high)
        bound = np.where(is_infinite[:, ::-1] & ~is_infinite, np.nan, bound)
    first, second = real.accepts, imag.accepts

    def accepts(actual: Array) -> Array:
        assert first and second
        return np.stack([np.ravel(first(actual[..., 0])), np.ravel(second(actual[..., 1]))], -1)

    return ExpectedOutput(
        real.dtype,
        (*real.shape, 2),
        value.ravel(),
        bound.ravel(),
        accepts if first else None,
        nan_is_inf=multiplies,
        is_complex=True,
    )


def expected_of_complex(
    spec: Spec, case: Case, arrays: Sequence[Any], outputs: Sequence[Output]
) -> list[ExpectedOutput]:
    assert spec.complex
    real_case = replace(case, inputs=real_parts(case.inputs), before=())
    real_outputs = [Output(part_dtype(output.dtype), output.shape) for output in outputs]
    selects = [parameter.name in SELECTORS for parameter in spec.inputs]
    real_arrays, imag_arrays = (
        [
            item if is_selector else _part(item, name)
            for item, is_selector in zip(arrays, selects, strict=False)
        ]
        for name in ("real", "imag")
    )
    if spec.complex.formula:
        reals, imags = (
            lifted_inputs(spec, real_case, real_outputs, one) for one in (real_arrays, imag_arrays)
        )
        operands = [
            real if is_selector else Complex(real, imag)
            for real, imag, is_selector in zip(reals, imags, selects, strict=False)
        ]
        result, dtype = spec.complex.formula(*operands, **case.attrs), real_outputs[0].dtype
        if outputs[0].dtype not in COMPLEX:
            return [ExpectedOutput.of(result, dtype)]
        pairs = [(ExpectedOutput.of(result.real, dtype), ExpectedOutput.of(result.imag, dtype))]
    else:
        # A number that the operator writes is real.
        imag_case = replace(real_case, attrs=case.attrs | ({"value": 0} if case.attrs.get("value") else {}))
        pairs = list(
            zip(
                expected_outputs_of(spec, real_case, real_arrays, real_outputs),
                expected_outputs_of(spec, imag_case, imag_arrays, real_outputs),
                strict=True,
            )
        )
    return [_paired(*pair, multiplies=spec.complex.multiplies) for pair in pairs]
