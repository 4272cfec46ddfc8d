"""Cases that differ from a given one in one respect, to learn which respects a fault depends on."""

from collections.abc import Callable
from dataclasses import replace
from random import Random

from cases.case import Case
from cases.cells.layouts import LAYOUTS, view
from cases.dtypes import is_float
from cases.generating import simpler
from cases.generating.simpler import NO_VALUES, Candidates, each_tensor, one_tensor
from cases.tensor import Tensor


def _dtype(case: Case, donor: Case, _: Random) -> Candidates:
    old, new = case.cell.dtype, donor.cell.dtype

    def change(_: int, tensor: Tensor) -> Tensor:
        if tensor.dtype != old:
            return tensor
        # Values that suit one kind of dtype may not exist in another.
        return replace(tensor, dtype=new, **{} if is_float(old) and is_float(new) else NO_VALUES)

    yield each_tensor(case, change)


def _values(case: Case, donor: Case, _: Random) -> Candidates:
    def change(at: int, tensor: Tensor) -> Tensor:
        other = donor.tensors[at]
        alike = is_float(tensor.dtype) and is_float(other.dtype) and other.values is None
        return replace(tensor, **{name: getattr(other, name) for name in NO_VALUES}) if alike else tensor

    if len(donor.tensors) == len(case.tensors):
        yield replace(each_tensor(case, change), seed=donor.seed)


def _extent(case: Case, donor: Case, rng: Random) -> Candidates:
    places = [
        (at, axis, n) for at, one in enumerate(case.tensors) for axis, n in enumerate(one.shape, -one.ndim)
    ]
    if places:
        at, axis, old = rng.choice(places)
        unit = rng.choice((2, 4, 8, 16, 32, 64))
        lent = [n for tensor in donor.tensors for n in tensor.shape] or [1]
        new = rng.choice([old + 1, old - 1, old // 2, 2 * old, old + -old % unit, rng.choice(lent)])
        if new > 0:
            yield from simpler.with_extents(case, {old: new}, lambda *place: place == (at, axis))
            yield from simpler.with_extents(case, {old: new}, lambda *_: True)


def _rank(case: Case, _: Case, rng: Random) -> Candidates:
    rank, extent = max((tensor.ndim for tensor in case.tensors), default=0), rng.choice((1, 2, 3))
    higher = each_tensor(case, lambda _, t: t.resized((extent, *t.shape)) if t.ndim == rank else t)
    options = [higher, *simpler.ranks(case)]
    yield from rng.sample(options, len(options))


def _attribute(case: Case, donor: Case, rng: Random) -> Candidates:
    if names := sorted({*case.attrs, *donor.attrs}):
        name = rng.choice(names)
        attrs = {other: value for other, value in case.attrs.items() if other != name}
        yield replace(case, attrs=attrs | ({name: donor.attrs[name]} if name in donor.attrs else {}))


def _layout(case: Case, donor: Case, rng: Random) -> Candidates:
    layout = donor.cell.layout
    if layout == "dense":
        yield from simpler.layouts(case)
    elif case.tensors and layout in LAYOUTS:
        at = rng.randrange(len(case.tensors))
        strides, offset = view(layout, case.tensors[at].shape, rng.randint)
        yield one_tensor(case, at, strides=strides, offset=offset)


def _mode(case: Case, donor: Case, _: Random) -> Candidates:
    yield replace(case, mode=donor.mode)
    yield replace(case, into=donor.into)


def _inputs(case: Case, _: Case, rng: Random) -> Candidates:
    options = list(simpler.fewer_inputs(case))
    yield from rng.sample(options, len(options))


_CHANGES: list[Callable[[Case, Case, Random], Candidates]] = [
    *(_extent, _extent, _extent, _rank),
    *(_dtype, _values, _attribute, _layout, _mode, _inputs),
]


def single(case: Case) -> Case:
    """The call without its sequence."""
    return each_tensor(replace(case, before=()), lambda _, tensor: replace(tensor, dynamic=None))


def variant(case: Case, donor: Case, rng: Random) -> Case | None:
    """A legal single call like `case`. What is new in it comes from `donor`, another case of its operator."""
    if case.listed_outputs:
        return None
    alone = single(case)
    changed = rng.choice(_CHANGES)(alone, donor, rng)
    return next((one for one in changed if one != alone and one.inferred[1] is None), None)
