"""Making a case's arrays from its description."""

import threading
from dataclasses import replace
from hashlib import blake2b
from itertools import count
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator

from cases.case import Case
from cases.cells.values import ANY_DTYPE_FILLS, FILLS, ordinary, uniform
from cases.dtypes import ARRAY_DTYPES, COMPLEX, NUMPY, Array, is_float, limits
from cases.goldens.ttk_scripts import hooked
from cases.references.tiles import stretches
from cases.tensor import Number, Tensor

GAP_FILLER = 77  # between the elements of a view: a kernel that ignores strides must not find zeros
# A larger tensor is drawn in stretches even if each then has the features of its class anew, such as spikes.
_MOST_DRAWN_WHOLE, _STRETCH = 2**27, 2**21


class _Streams(threading.local):
    """One generator for each thread, since seeding it again is far cheaper than making one."""

    def __init__(self) -> None:
        self.generator = Generator(PCG64(0))

    def seeded(self, *identity: object) -> Generator:
        state = int.from_bytes(blake2b(repr(identity).encode(), digest_size=16).digest())
        self.generator.bit_generator.state = {
            "bit_generator": "PCG64",
            "state": {"state": state, "inc": 1442695040888963407},
            "has_uint32": 0,
            "uinteger": 0,
        }
        return self.generator


_STREAMS = _Streams()


def _literal(numbers: tuple[Number, ...], dtype: str) -> Array:
    if is_float(dtype):
        return np.array(numbers, np.float64)
    low, high = limits(dtype)[:2]
    if dtype == "bool":
        return np.array(numbers, bool)
    return np.array([int(min(max(n, low), high)) if n == n else 0 for n in numbers], dtype)


def _drawn(tensor: Tensor, rng: Generator) -> Array:
    if tensor.fill:
        values = FILLS[tensor.fill](rng, tensor)
    elif tensor.normal:
        values = rng.normal(*tensor.normal, tensor.size)
        low, high = limits(tensor.dtype)[:2]
        if not is_float(tensor.dtype):
            values, high = np.rint(values), np.nextafter(high + 1.0, 0)
        values = values.clip(low, high, out=values)
    elif tensor.range:
        return uniform(rng, tensor, tensor.size, *tensor.range)
    else:
        return ordinary(rng, tensor)
    if tensor.range:
        outside = ((values < tensor.range[0]) | (values > tensor.range[1])) & np.isfinite(values)
        values = values.astype(np.float64, copy=False) if is_float(tensor.dtype) else values
        np.copyto(
            values, uniform(rng, replace(tensor, fill=None), tensor.size, *tensor.range), "unsafe", outside
        )
    return values


def _drawn_in_its_dtype(tensor: Tensor, rng: Generator) -> Array:
    dtype = NUMPY[tensor.dtype]
    if tensor.size <= _MOST_DRAWN_WHOLE or tensor.fill in (*ANY_DTYPE_FILLS, "constant_rows"):
        return _drawn(tensor, rng).astype(dtype, copy=False)
    values = np.empty(tensor.size, dtype)
    for part in stretches(tensor.size, tensor.size // _STRETCH):
        values[part] = _drawn(tensor.resized((part.stop - part.start,)), rng)
    return values


def _complex_values(tensor: Tensor, seed: int, position: int) -> Array:
    """Both parts are drawn as the tensor says. Listed values and a constant are real."""
    part = replace(tensor, dtype=COMPLEX[tensor.dtype])
    values = _flat_values(part, seed, position).astype(tensor.dtype)
    if tensor.values is None and tensor.constant is None:
        values.imag = _flat_values(part, seed, ~position)
    return values


def _flat_values(tensor: Tensor, seed: int, position: int) -> Array:
    if tensor.dtype in COMPLEX and not tensor.saved:
        return _complex_values(tensor, seed, position)
    dtype = ARRAY_DTYPES[tensor.dtype]
    if tensor.values is not None:
        return _literal(tensor.values, tensor.dtype).astype(dtype)
    if not tensor.size:
        return np.empty(0, dtype)
    if tensor.saved:
        saved = np.frombuffer(tensor.saved.content(), ARRAY_DTYPES[tensor.saved.dtype])
        return np.resize(saved, tensor.size).astype(dtype, copy=False)
    # The shape is part of the seed, so that a buffer left by an earlier call never holds the right answer.
    rng = _STREAMS.seeded(seed, position, tensor.shape)
    if tensor.constant is None:
        values = _drawn_in_its_dtype(tensor, rng)
    else:
        values = _literal((tensor.constant,), tensor.dtype).astype(dtype).repeat(tensor.size)
    if tensor.include:
        extras = _literal(tensor.include[: tensor.size], tensor.dtype)
        values[rng.choice(tensor.size, len(extras), replace=False)] = extras.astype(dtype)
    return values


def make_array(tensor: Tensor, seed: int, position: int) -> Array:
    values = _flat_values(tensor, seed, position).reshape(tensor.shape)
    if (tensor.strides is None and not tensor.offset) or not tensor.size:
        return values
    storage = np.empty(tensor.storage, values.dtype)
    storage.fill(GAP_FILLER)
    strides = tensor.strides and tuple(stride * values.itemsize for stride in tensor.strides)
    array: Array = np.ndarray(tensor.shape, values.dtype, storage, tensor.offset * values.itemsize, strides)
    array[...] = values
    return array


@np.errstate(all="ignore")
def make_inputs(case: Case) -> list[Any]:
    """The call's arrays, lists of arrays and Nones: the same every time."""
    arrays: list[Any] = []
    positions = count()
    for item in case.inputs:
        if isinstance(item, tuple):
            arrays.append([make_array(tensor, case.seed, next(positions)) for tensor in item])
        else:
            arrays.append(item and make_array(item, case.seed, next(positions)))
    return hooked(case, arrays) if case.outputs else arrays
