"""Faults that depend on a call's shapes, dtypes or attributes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from typing import Any

from benchmarks.detection.input_faults import LONG
from benchmarks.detection.trial import Fault, Trial
from cases import Case, Spec
from cases.dtypes import is_float
from cases.tensor import mapped

_MOST_OUTPUTS = 6  # a list may have dozens


def _rank(case: Case) -> int:
    return max((tensor.ndim for tensor in case.tensors), default=0)


def _with_rank(rank: int, case: Case) -> list[Case]:
    top = _rank(case)
    raised = mapped(case.inputs, lambda x: x.resized((1,) * (rank - top) + x.shape) if x.ndim == top else x)
    return [replace(case, inputs=raised)]


def _is_long(case: Case) -> bool:
    return any(n > LONG for tensor in case.tensors for n in tensor.shape)


def _all_broadcast(case: Case) -> bool:
    return len(case.tensors) > 1 and case.elements > max(tensor.size for tensor in case.tensors) > 0


def shape_faults(spec: Spec) -> Iterator[Fault]:
    for fault in (
        Fault("wrong above 65,535 along an axis", "", _is_long, of_size=True),
        Fault("a ragged row is wrong", "", lambda case: case.cell.shape == "ragged"),
        Fault("an aligned row is wrong", "", lambda case: case.cell.shape == "aligned"),
        Fault("wrong above 4,096 elements", "", lambda case: 4096 < case.elements < 300_000),
        Fault("a later dynamic call is wrong", "", lambda case: bool(case.before)),
        Fault("wrong above rank 5", "", lambda case: _rank(case) > 5, forced=partial(_with_rank, 6)),
        Fault("raises on an empty tensor", "", lambda case: case.cell.shape == "empty", Trial.raises),
    ):
        yield from fault.in_dtypes(spec.dtypes)
    for rank in range(1, 9):
        has_rank = partial(lambda rank, case: _rank(case) == rank, rank)
        yield Fault("wrong at one rank", str(rank), has_rank, forced=partial(_with_rank, rank))
    if spec.pointwise:
        yield Fault("wrong when all inputs are broadcast", "", _all_broadcast)
    yield Fault(
        "wrong for mixed floats", "", lambda c: len({x.dtype for x in c.tensors if is_float(x.dtype)}) > 1
    )
    yield Fault("wrong for a single element", "", lambda case: case.elements == 1)
    yield Fault("wrong above 2^22 elements", "", lambda case: case.elements > 2**22, of_size=True)


def output_faults(spec: Spec, examples: list[Case]) -> Iterator[Fault]:
    for output in range(1, min(max(len(case.inferred[0]) for case in examples), _MOST_OUTPUTS)):
        spoils = partial(Trial.spoils_last_element, output=output)
        yield from Fault("a later output is wrong", str(output), bool, spoils).in_dtypes(spec.dtypes)

    def has_indices(case: Case) -> bool:
        """With `sorted` off, any order of the indices is right by itself."""
        is_pair = len(case.inferred[0]) == 2 and case.inferred[0][1].dtype == "int64"
        return is_pair and not (spec.defaults | case.attrs).get("sorted")

    apart = Fault("values and indices do not belong together", "", has_indices, Trial.reverses_indices)
    yield from apart.in_dtypes(spec.dtypes)


def _numbers(value: Any) -> list[Any]:
    return [n for n in (value if isinstance(value, list) else [value]) if type(n) in (int, float)]


def _faults_of_attribute(spec: Spec, name: str) -> Iterator[Fault]:
    def where(test: Callable[[Any], object]) -> Callable[[Case], bool]:
        return lambda case: bool(test((spec.defaults | case.attrs).get(name)))

    def misread(change: Callable[[Any], Any]) -> Callable[[Trial], bool]:
        return lambda trial: trial.misreads_attributes(lambda attrs: attrs | {name: change(attrs.get(name))})

    if name in spec.defaults:
        default = spec.defaults[name]
        near = {float: (0.05, 0.5, 2.0), int: (0, 1, 2)}.get(type(default), (1, 0.5, "float32", "float64"))
        others = spec.attrs[name].choices or near
        ignored = Fault(
            "an attribute is ignored",
            name,
            where(lambda value: value != default),
            misread(lambda _: default),
            lambda case: [replace(case, attrs=case.attrs | {name: other}) for other in others],
        )
        yield ignored
        yield from ignored.in_dtypes(spec.dtypes)
    yield Fault("wrong for a negative attribute", name, where(lambda v: any(n < 0 for n in _numbers(v))))
    yield Fault("wrong for an attribute of 0", name, where(lambda value: 0 in _numbers(value)))
    yield Fault(
        "an attribute's first number serves every axis",
        name,
        where(lambda value: len(set(_numbers(value))) > 1),
        misread(lambda value: value[:1] * len(value)),
    )


def _has(spec: Spec, settings: dict[str, object], case: Case) -> bool:
    return all((spec.defaults | case.attrs).get(name) == value for name, value in settings.items())


def attribute_faults(spec: Spec) -> Iterator[Fault]:
    for name in spec.attrs:
        yield from _faults_of_attribute(spec, name)
    listed = [[(name, value) for value in attr.choices] for name, attr in spec.attrs.items() if attr.choices]
    for pair in (dict(pair) for two in combinations(listed, 2) for pair in product(*two)):
        yield Fault("wrong for two attributes' values together", str(pair), partial(_has, spec, pair))
    for setting in (dict([one]) for values in listed for one in values):
        has = partial(_has, spec, setting)
        yield from Fault("wrong for an attribute's value", str(setting), has).in_dtypes(spec.dtypes)
        yield Fault(
            "wrong for an attribute's value, if transposed",
            str(setting),
            lambda case, has=has: case.cell.layout == "transposed" and has(case),
        )
