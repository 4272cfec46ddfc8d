"""The likely cause of wrong values. Each cause predicts how variants of the failing cases end."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import cases
from cases import Case, Tensor
from cases.dtypes import is_float
from cases.generating import simpler
from cases.generating.variants import single
from farm.checking.checks import check_one
from farm.host.host import Runner
from farm.results.case_result import CaseResult
from farm.results.statuses import Status

_CASES_TRIED = 6
_MOST_ELEMENTS = 300_000
_TILES = (16, 64, 256, 2048)  # elements
_MILD = (0.5, 1.5)


def _with_values(case: Case, span: tuple[float, float]) -> Case:
    """Indices and masks keep theirs."""

    def change(_: int, tensor: Tensor) -> Tensor:
        return replace(replace(tensor, **simpler.NO_VALUES), range=span) if is_float(tensor.dtype) else tensor

    return simpler.each_tensor(case, change)


def _dense(case: Case) -> Case:
    return simpler.each_tensor(case, lambda _, tensor: replace(tensor, strides=None, offset=0))


def _in_whole_tiles(case: Case) -> Iterator[Case]:
    """One extent at a time is rounded up to a multiple of each size that a tile may have."""
    extents = {n for tensor in case.tensors for n in (*tensor.shape[-1:], max(tensor.shape, default=1))}
    for tile in _TILES:
        for n in sorted(n for n in extents if n % tile):
            options = simpler.with_extents(case, {n: math.ceil(n / tile) * tile}, lambda *_: True)
            legal = next((one for one in options if one.inferred[1] is None), None)
            if legal and legal.elements <= _MOST_ELEMENTS:
                yield legal


def _is_finite(case: Case) -> bool:
    arrays = (x for item in cases.make_inputs(case) for x in (item if isinstance(item, list) else [item]))
    return all(np.isfinite(x).all() for x in arrays if x is not None)


class _Trial(NamedTuple):
    """Each test says whether one failing case behaves as its cause predicts."""

    host: Runner

    def _result(self, case: Case) -> CaseResult:
        return check_one(case, self.host)

    def _passes(self, case: Case) -> bool:
        return self._result(case).status == Status.PASS

    def needs_given_outputs(self, case: Case) -> bool:
        return case.into is not None and self._passes(replace(case, into=None))

    def needs_views(self, case: Case) -> bool:
        return case.cell.layout != "dense" and self._passes(_dense(case))

    def needs_a_partial_tile(self, case: Case) -> bool:
        mild = _with_values(case, _MILD)
        return bool(self._result(mild).failures) and any(map(self._passes, _in_whole_tiles(mild)))

    def needs_nonfinite_inputs(self, case: Case) -> bool:
        return not _is_finite(case) and self._passes(_with_values(case, _MILD))

    def needs_large_inputs(self, case: Case) -> bool:
        return _is_finite(case) and self._passes(_with_values(case, _MILD))

    def gives_only_zeros(self, case: Case) -> bool:
        results = [
            self._result(one) for one in (case, _with_values(case, _MILD), _with_values(case, (2, 50)))
        ]
        outputs = [result.reply.outputs if result.failures and result.reply else None for result in results]
        return all(arrays and not all(map(np.any, arrays)) for arrays in outputs)

    def is_scaled_on_other_values(self, case: Case) -> bool:
        failures = self._result(replace(_with_values(case, (0.5, 4)), seed=case.seed + 1)).failures
        return any(one.symptom == "factor" for one in failures)

    def is_within_16_bit_arithmetic(self, case: Case) -> bool:
        return any(self._passes(replace(case, precision=name)) for name in ("float16", "bfloat16"))


class _Cause(NamedTuple):
    symptoms: tuple[str, ...] | None  # None for any
    test: Callable[[_Trial, Case], bool]
    text: str


_CAUSES = (
    _Cause(None, _Trial.needs_given_outputs, "a given output is mishandled: the call passes with a new one"),
    _Cause(None, _Trial.needs_views, "strides or an offset are mishandled: the same call passes when dense"),
    _Cause(("tail",), _Trial.needs_a_partial_tile, "a last partial block or tile is not copied or computed"),
    _Cause(
        ("lost_nan",),
        _Trial.needs_nonfinite_inputs,
        "a comparison, minimum or maximum drops NaN, or a result saturates",
    ),
    _Cause(
        ("nan", "overflow"),
        _Trial.needs_large_inputs,
        "an intermediate overflows or vanishes: values near 1 pass",
    ),
    _Cause(("zeros",), _Trial.gives_only_zeros, "the output is never written"),
    _Cause(
        ("factor",), _Trial.is_scaled_on_other_values, "a scale or count is wrong, missing or applied twice"
    ),
    _Cause(
        ("rounding",),
        _Trial.is_within_16_bit_arithmetic,
        "an approximate instruction, or an intermediate kept in too few bits",
    ),
)


def tested_cause(symptom: str, failing: Sequence[Case], host: Runner) -> str | None:
    """The first cause that fits two thirds of a sample of the failing cases."""
    usable = [case for case in failing if case.elements <= _MOST_ELEMENTS and not case.listed_outputs]
    trial = _Trial(host)
    sample = list(map(single, usable[:: max(1, len(usable) // _CASES_TRIED)][:_CASES_TRIED]))
    sample = [case for case in sample if check_one(case, host).failures]
    for cause in _CAUSES if sample else ():
        if symptom in (cause.symptoms or (symptom,)):
            fitting = sum(cause.test(trial, case) for case in sample)
            if 3 * fitting >= 2 * len(sample):
                return cause.text
    return None
