"""Faults in how a library reads one particular input."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.detection.trial import Fault, Misreading, Trial
from cases import Case, Spec, Tensor
from cases.cells.layouts import layout_class, view
from cases.defining.draw import Typical
from cases.dtypes import is_float, limits
from cases.generating.inputs import GAP_FILLER
from cases.tensor import mapped, tensors_of

LONG = 65_535
_NARROWER = {"int64": "int32", "int32": "float32", "float64": "float32", "float32": "float16"}
Change = Callable[[Tensor], Tensor]


def _zeroed(test: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    return np.where(test(x.astype(float)), np.zeros((), x.dtype), x)


def _as_if_dense(x: np.ndarray) -> np.ndarray:
    if x.flags.c_contiguous:
        return x
    start = (x.ctypes.data - x.base.ctypes.data) // x.itemsize
    return np.append(x.base[start:], np.full(x.size, GAP_FILLER, x.dtype))[: x.size].reshape(x.shape)


def _without_offset(x: np.ndarray) -> np.ndarray:
    return x if x.base is None or not x.size else np.ndarray(x.shape, x.dtype, x.base, 0, x.strides)


def _wrapped_at_16_bits(x: np.ndarray) -> np.ndarray:
    for axis, extent in enumerate(x.shape):
        x = x.take(np.arange(extent) & LONG, axis) if extent > LONG else x
    return x


def _without_tail(x: np.ndarray) -> np.ndarray:
    """What follows the last whole block of 32 bytes is not loaded."""
    flat = x.flatten()
    flat[x.nbytes // 32 * 32 // x.itemsize :] = 0
    return flat.reshape(x.shape)


def _narrowed(dtype: str, x: np.ndarray) -> np.ndarray:
    if x.dtype != dtype:
        return x
    narrow = x.astype(_NARROWER[dtype])
    if is_float(_NARROWER[dtype]) and not is_float(dtype):
        narrow = narrow.astype(float).clip(*limits(dtype)[:2])
    return narrow.astype(dtype)


def _saturated(x: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(x), x.astype(float).clip(-1000, 1000).astype(x.dtype), x)


def _viewed(layout: str, tensor: Tensor) -> Tensor:
    strides, offset = view(layout, tensor.shape, lambda _, high: high)
    return replace(tensor, strides=strides, offset=offset)


def _is_legal(value: float, tensor: Tensor) -> bool:
    """A finite real must lie in the range that the spec gives its input, such as a probability's."""
    if is_float(tensor.dtype) != isinstance(value, float) or tensor.dtype == "bool":
        return False
    if tensor.range is None or isinstance(value, int) or not math.isfinite(value):
        return True
    low, high = tensor.range
    return low <= value <= high or (isinstance(tensor.range, Typical) and (value >= 0 or low < 0))


def _including(value: float) -> list[Change]:
    """Once, and in half of the elements."""

    def including(share: int, tensor: Tensor) -> Tensor:
        copies = tensor.size * share // 2 + 1
        return replace(tensor, include=(value,) * copies) if _is_legal(value, tensor) else tensor

    return [partial(including, 0), partial(including, 1)]


class InputFaults:
    def __init__(self, spec: Spec, position: int, examples: list[Case]) -> None:
        self.spec, self.position, self.name = spec, position, spec.inputs[position].name
        self.dtypes = {x.dtype for case in examples for x in self._members(case)}
        # Such an input is no index: it cannot be negative, and billions would make no call that can be run.
        self._counts = any(word in self.name for word in ("count", "step", "offsets"))

    def _members(self, case: Case) -> tuple[Tensor, ...]:
        return tensors_of(case.inputs[self.position :][:1])

    def _changed(self, case: Case, change: Change) -> Case:
        inputs = [mapped((x,), change)[0] if at == self.position else x for at, x in enumerate(case.inputs)]
        return replace(case, inputs=tuple(inputs))

    def _fault(
        self, kind: str, misread: Misreading, test: Callable[[Tensor], object] = bool, *forcing: Change
    ) -> Fault:
        return Fault(
            f"one input: {kind}",
            self.name,
            lambda case: any(map(test, self._members(case))),
            lambda trial: trial.misreads(self.position, misread),
            lambda case: [self._changed(case, change) for change in forcing],
        )

    def _of_layouts(self) -> Iterator[Fault]:
        for fault in (
            self._fault("strides ignored", _as_if_dense, lambda x: x.strides, partial(_viewed, "sliced")),
            self._fault("offset ignored", _without_offset, lambda x: x.offset, partial(_viewed, "offset")),
        ):
            yield fault
            yield from fault.in_dtypes(self.spec.dtypes)
        for layout in ("transposed", "sliced", "expanded"):
            has = partial(lambda layout, x: layout_class(x) == layout, layout)
            yield self._fault(f"read as dense if {layout}", _as_if_dense, has, partial(_viewed, layout))
        for step in (1, -1):
            writes = partial(Trial.writes_beside, position=self.position, step=step)
            yield replace(self._fault("a write just beside it", np.asarray), shows=writes)

    def _of_reals(self) -> Iterator[Fault]:
        def has_specials(tensor: Tensor) -> bool:
            stated = (*tensor.include, *(tensor.values or ()), tensor.constant or 0)
            return tensor.fill == "special" or not all(map(math.isfinite, stated))

        for value, test in ((math.nan, np.isnan), (math.inf, np.isposinf), (-math.inf, np.isneginf)):
            fault = self._fault(
                f"{value} read as 0", partial(_zeroed, test), has_specials, *_including(value)
            )
            yield fault
            yield from replace(fault, place=f"{self.name} {value}").in_dtypes(
                filter(is_float, self.spec.dtypes), "one input: NaN or Inf read as 0"
            )
        yield self._fault(
            "0 read as 1", lambda x: np.where(x == 0, np.ones((), x.dtype), x), bool, *_including(0.0)
        )
        yield self._fault("the sign is lost", np.abs, bool, *_including(-1.0))
        yield self._fault("saturates at 1,000", _saturated, bool, *_including(30_000.0))
        yield self._fault(
            "flushed below 0.0001", partial(_zeroed, lambda x: np.abs(x) < 1e-4), bool, *_including(5e-5)
        )

    def _of_sizes(self) -> Iterator[Fault]:
        yield self._fault("a place kept in 16 bits", _wrapped_at_16_bits, lambda x: x.size > LONG)
        yield from self._fault("the last partial block is lost", _without_tail).in_dtypes(self.spec.dtypes)
        for word, test in (("empty", lambda x: not x.size), ("0-d", lambda x: not x.ndim)):
            yield replace(self._fault(f"raises if {word}", np.asarray, test), shows=Trial.raises)

    def __iter__(self) -> Iterator[Fault]:
        yield from self._of_layouts()
        yield from self._of_sizes()
        if any(map(is_float, self.dtypes)):
            yield from self._of_reals()
        elif self.dtypes <= {"int32", "int64"} and self.position != self.spec.data and not self._counts:
            negative = partial(_zeroed, lambda x: x < 0)
            yield self._fault("a negative index or class read as 0", negative, bool, *_including(-1))
        for dtype in sorted(self.dtypes & _NARROWER.keys()):
            has = partial(lambda dtype, x: x.dtype == dtype, dtype)
            kind = f"{dtype} passes through {_NARROWER[dtype]}"
            wide = None if self._counts else {"int32": 2**24 + 1, "int64": 2**32 + 1}.get(dtype)
            yield self._fault(kind, partial(_narrowed, dtype), has, *(_including(wide) if wide else ()))
        if not self.spec.inputs[self.position].required:
            yield from self._fault("read as zeros if given", np.zeros_like).in_dtypes(self.spec.dtypes)
            yield Fault("one input: wrong if absent", self.name, lambda case: not self._members(case))
