"""Faults that can be wrapped around any operator, for `benchmarks.detection`."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations, product

import numpy as np

from cases import Case, Spec, Tensor
from cases.cells.layouts import view
from cases.dtypes import is_float, limits
from cases.tensor import mapped, tensors_of

LONG = 65_535
INDEX_DTYPES = ("int32", "int64")


@dataclass(frozen=True)
class Fault:
    """Where it `applies`, it misreads inputs or ignores an attribute. Else its last result is wrong."""

    kind: str
    place: str
    applies: Callable[[Case], bool]
    misread: Callable[[np.ndarray], np.ndarray] | None = None
    position: int | None = None  # of the input that is misread; by default all
    ignored: str | None = None
    # Makes a call that could show it out of any other, without the generator's help.
    forced: Callable[[Case], Case] = field(default=lambda case: case)
    always_possible: bool = False


def members(case: Case, position: int) -> tuple[Tensor, ...]:
    return tensors_of(case.inputs[position : position + 1])


def _changing(position: int, change: Callable[[Tensor], Tensor], case: Case) -> Case:
    inputs = [mapped((x,), change)[0] if at == position else x for at, x in enumerate(case.inputs)]
    return replace(case, inputs=tuple(inputs))


def _zeroed(test: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    return np.where(test(x), np.zeros((), x.dtype), x)


def _as_if_dense(x: np.ndarray) -> np.ndarray:
    if x.flags.c_contiguous:
        return x
    start = (x.ctypes.data - x.base.ctypes.data) // x.itemsize
    return np.resize(x.base[start:], x.shape)


def _without_offset(x: np.ndarray) -> np.ndarray:
    return x if x.base is None or not x.size else np.ndarray(x.shape, x.dtype, x.base, 0, x.strides)


def _wrapped_at_16_bits(x: np.ndarray) -> np.ndarray:
    for axis, extent in enumerate(x.shape):
        x = x.take(np.arange(extent) & LONG, axis) if extent > LONG else x
    return x


def _narrowed(dtype: str, through: str, x: np.ndarray) -> np.ndarray:
    if x.dtype != dtype:
        return x
    narrow = x.astype(through)
    return (narrow.astype(float).clip(*limits(dtype)[:2]) if is_float(through) else narrow).astype(dtype)


def _viewed(layout: str, tensor: Tensor) -> Tensor:
    strides, offset = view(layout, tensor.shape, lambda _, high: high)
    return replace(tensor, strides=strides, offset=offset)


def _including(value: float, tensor: Tensor) -> Tensor:
    suits = is_float(tensor.dtype) == isinstance(value, float) and tensor.dtype != "bool"
    return replace(tensor, include=(value,) * (tensor.size // 2 + 1)) if suits else tensor


def _input_faults(spec: Spec, at: int, dtypes: set[str]) -> Iterator[Fault]:
    """`dtypes` are those that the input was seen in."""
    name = spec.inputs[at].name

    def fault(kind, test, misread, force, dtype=None) -> Fault:
        def applies(case: Case) -> bool:
            return dtype in (None, case.cell.dtype) and any(map(test, members(case, at)))

        return Fault(
            kind, f"{name} {dtype or ''}", applies, misread, at, forced=partial(_changing, at, force)
        )

    def has_specials(tensor: Tensor) -> bool:
        return tensor.fill == "special" or not all(map(math.isfinite, tensor.include))

    strided = (lambda x: x.strides, _as_if_dense, partial(_viewed, "sliced"))
    yield fault("strides ignored in one input", *strided)
    yield fault(
        "offset ignored in one input", lambda x: x.offset, _without_offset, partial(_viewed, "offset")
    )
    for dtype in spec.dtypes:
        yield fault("strides ignored in one input and dtype", *strided, dtype)
    if any(map(is_float, dtypes)):
        specials = {
            "NaN": (np.isnan, math.nan),
            "+Inf": (np.isposinf, math.inf),
            "-Inf": (np.isneginf, -math.inf),
        }
        for word, (test, value) in specials.items():
            lost = (
                has_specials,
                partial(_zeroed, lambda x, test=test: test(x.astype(float))),
                partial(_including, value),
            )
            yield fault(f"{word} lost in one input", *lost)
            for dtype in filter(is_float, spec.dtypes):
                yield fault("NaN or Inf lost in one input and dtype", *lost, dtype)
    elif dtypes <= set(INDEX_DTYPES) and at != spec.data and "count" not in name:
        negative = partial(_zeroed, lambda x: x < 0)
        yield fault("a negative index taken as 0", lambda _: True, negative, partial(_including, -1))
    if not spec.inputs[at].required:
        yield fault("an optional input read as zeros", lambda _: True, np.zeros_like, lambda x: x)


def _longest(case: Case) -> int:
    return max((n for tensor in case.tensors for n in tensor.shape), default=0)


def _rank(case: Case) -> int:
    return max((tensor.ndim for tensor in case.tensors), default=0)


def _with_rank(rank: int, case: Case) -> Case:
    top = _rank(case)
    raised = mapped(case.inputs, lambda x: x.resized((1,) * (rank - top) + x.shape) if x.ndim == top else x)
    return replace(case, inputs=raised)


def _dtype_faults(dtype: str) -> Iterator[Fault]:
    def fault(kind, test, *how, **options) -> Fault:
        return Fault(kind, dtype, lambda case: case.cell.dtype == dtype and test(case), *how, **options)

    def is_long(case: Case) -> bool:
        return _longest(case) > LONG

    yield fault("wrong above 65,535 along an axis, in one dtype", is_long, always_possible=True)
    yield fault("a place kept in 16 bits, in one dtype", is_long, _wrapped_at_16_bits)
    yield fault("a ragged row is wrong, in one dtype", lambda case: case.cell.shape == "ragged")
    yield fault("an aligned row is wrong, in one dtype", lambda case: case.cell.shape == "aligned")
    yield fault("wrong above 4,096 elements, in one dtype", lambda case: 4096 < case.elements < 300_000)
    yield fault("a later dynamic call is wrong, in one dtype", lambda case: bool(case.before))
    through = {"int64": "int32", "int32": "float32", "float64": "float32", "float32": "float16"}
    if dtype in through:
        narrowed = partial(_narrowed, dtype, through[dtype])
        yield fault(f"{dtype} passes through {through[dtype]}", lambda _: True, narrowed)


def _has(spec: Spec, settings: dict[str, object], case: Case) -> bool:
    return all((spec.defaults | case.attrs).get(name) == value for name, value in settings.items())


def _attribute_faults(spec: Spec) -> Iterator[Fault]:
    for name, default in spec.defaults.items():
        other = default / 2 + 0.05 if isinstance(default, float) else default
        yield Fault(
            "an attribute is ignored",
            name,
            lambda case, name=name: not _has(spec, {name: spec.defaults[name]}, case),
            ignored=name,
            forced=lambda case, new={name: other}: replace(case, attrs=case.attrs | new),
        )
    listed = [[(name, value) for value in attr.choices] for name, attr in spec.attrs.items() if attr.choices]
    for pair in (dict(pair) for two in combinations(listed, 2) for pair in product(*two)):
        yield Fault("wrong for two attributes' values together", str(pair), partial(_has, spec, pair))
    for setting in (dict([one]) for values in listed for one in values):
        has = partial(_has, spec, setting)
        for side, name in [("layout", "transposed"), *(("dtype", dtype) for dtype in spec.dtypes)]:
            yield Fault(
                f"wrong for an attribute's value in one {side}",
                f"{setting} {name}",
                lambda case, has=has, side=side, name=name: getattr(case.cell, side) == name and has(case),
            )


def _all_broadcast(case: Case) -> bool:
    return len(case.tensors) > 1 and case.elements > max(tensor.size for tensor in case.tensors) > 0


def faults_of(spec: Spec, examples: list[Case]) -> Iterator[Fault]:
    for at in range(len(spec.inputs)):
        yield from _input_faults(spec, at, {x.dtype for case in examples for x in members(case, at)})
    for dtype in spec.dtypes:
        yield from _dtype_faults(dtype)
    yield from _attribute_faults(spec)
    for rank in (6, 7, 8):
        yield Fault(
            "wrong at one high rank",
            str(rank),
            lambda case, n=rank: _rank(case) == n,
            forced=partial(_with_rank, rank),
        )
    if spec.pointwise:
        yield Fault("wrong when all inputs are broadcast", "", _all_broadcast)
    yield Fault("wrong above 2^22 elements", "", lambda case: case.elements > 2**22, always_possible=True)
