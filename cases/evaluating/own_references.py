"""Expected outputs from what users provide: a golden, a TTK golden script, or saved outputs."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from cases.case import Case
from cases.dtypes import NUMPY, Array, is_float, limits, promote
from cases.evaluating.expected_output import ExpectedOutput
from cases.evaluating.pieces import element_by_element
from cases.evaluating.reference import working_precision
from cases.goldens.calling import in_dtype, quietly
from cases.goldens.measuring import Measurement
from cases.goldens.plain import Golden
from cases.goldens.ttk_scripts import TtkFunction, listed_results
from cases.references.approx import Approx
from cases.references.plain import as_float64, rounded, same
from cases.references.precision import Precision
from cases.references.tiles import is_large

SAVED_ULPS = 3.5  # of a saved output's dtype, beside the last rounding


def _widest(measure: Callable[[str | None], Measurement], widths: Sequence[str | None]) -> Measurement:
    """A golden may know only some dtypes. If it runs in none, the widest one's exception is raised."""
    errors = []
    for width in widths:
        try:
            return measure(width)
        except Exception as error:
            errors.append(error)
    raise errors[0]


def _as_dtype(x: Approx, dtype: str) -> Approx:
    """An integer output that the golden gives as floats."""
    if is_float(dtype) or not x.is_real:
        return x
    steps = np.floor(x.errors)
    return x.like(x.value.astype(NUMPY[dtype]), steps if steps.any() else None)


def expected_of_golden(spec: Golden, case: Case, arrays: Sequence[Any]) -> list[ExpectedOutput]:
    evaluate = partial(_measured, spec, case)
    shapes = [output.shape for output in case.inferred[0] if output.shape and math.prod(output.shape)]
    if spec.pointwise and shapes and is_large(case.elements):
        return element_by_element(evaluate, arrays, shapes)
    return evaluate(arrays)


def _measured(spec: Golden, case: Case, arrays: Sequence[Any]) -> list[ExpectedOutput]:
    estimated = case.inferred[0]
    call = partial(spec.call, attrs=case.attrs)
    common = promote(case.tensors) if spec.promotes else ""
    with quietly():
        measure = partial(
            Measurement, call, arrays, working_precision(case, estimated), pointwise=spec.pointwise
        )
        measurement = _widest(measure, ("float64", "float32"))
        results = measurement.approximations(common if is_float(common) else None)
    dtypes = spec.output_dtypes(measurement.results, case.tensors, estimated)
    return [ExpectedOutput.of(x, dtype) for x, dtype in zip(results, dtypes, strict=True)]


def _reconciled(x: Approx, own: Array, dtype: str) -> Approx:
    """A script may round on the way, in the case's own dtypes. Where that shows, its result counts."""
    if own.shape != x.shape:
        return Approx(as_float64(own) if is_float(dtype) else own, x.precision, ulps=is_float(dtype))
    theirs, ours = (rounded(as_float64(values), dtype) for values in (own, x.value))
    if (agree := same(theirs, ours)).all():
        return x
    gap = np.where(agree, 0.0, np.abs(theirs - x.value))
    if not is_float(dtype):
        return x.like(own, np.maximum(gap, x.errors))
    return x.like(np.where(agree, x.value, theirs), gap + x.errors, x.ulps)


def expected_of_ttk(golden: TtkFunction, case: Case, arrays: Sequence[Any]) -> list[ExpectedOutput]:
    call = partial(listed_results, golden, case)
    with quietly():
        as_in_ttk = call(in_dtype(arrays, None))
        measure = partial(Measurement, call, arrays, working_precision(case, case.inferred[0]))
        results = _widest(measure, ("float64", "float32", None)).approximations()
    return [
        ExpectedOutput.of(_reconciled(_as_dtype(x, listed.dtype), own, listed.dtype), listed.dtype)
        for x, own, listed in zip(results, as_in_ttk, case.listed_outputs, strict=True)
    ]


def _saved(array: Array, dtype: str, precision: Precision) -> Approx:
    if not is_float(dtype):
        return Approx(array, precision)
    x, held = Approx(as_float64(array), precision), limits(dtype)
    return x.give_or_take(SAVED_ULPS * (x.magnitude * held.eps + held.subnormal * (x.magnitude > 0)))


def expected_as_saved(case: Case, arrays: Sequence[Array]) -> list[ExpectedOutput]:
    precision = working_precision(case, case.inferred[0])
    return [
        ExpectedOutput.of(_saved(array, tensor.dtype, precision), tensor.dtype)
        for array, tensor in zip(arrays, case.expected, strict=True)
    ]
