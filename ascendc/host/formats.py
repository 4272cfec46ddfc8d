"""The cube's formats. As CANN's TransData does, we arrange a tensor in blocks, filled out with zeros."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascendc.host.library import HostTensor
from ascendc.project.definition import FILTER_FORMATS, IMAGE_FORMATS, NZ
from npu.dtypes import BY_NAME
from npu.isa import FRACTAL

Array = NDArray[Any]
_RANKS = IMAGE_FORMATS | FILTER_FORMATS


def in_blocks(tensor: HostTensor, groups: int, lanes: int = 0) -> HostTensor:
    """The tensor with the shape that it is stored in. `lanes` is C0, if that is not 32 bytes."""
    if tensor.format != NZ and tensor.format not in _RANKS:
        return tensor
    rank = len(tensor.shape)
    if rank != _RANKS.get(tensor.format, max(rank, 2)) or tensor.dtype not in BY_NAME:
        raise NotImplementedError(f"{tensor.dtype} of {rank} dimensions cannot be given as {tensor.format}")
    lanes = lanes or BY_NAME[tensor.dtype].per_block
    if tensor.format == NZ:
        *batch, rows, columns = tensor.shape
        return tensor._replace(blocked=(*batch, -(-columns // lanes), -(-rows // FRACTAL), FRACTAL, lanes))
    count, channels, *depth, height, width = tensor.shape
    if tensor.format in IMAGE_FORMATS:
        return tensor._replace(blocked=(count, *depth, -(-channels // lanes), height, width, lanes))
    if groups < 1 or count % groups:
        raise NotImplementedError(f"{count} filters do not make {groups} groups")
    merged = _groups_merged(tensor.shape, groups, lanes)
    taps = -(-groups // merged) * math.prod(depth) * -(-merged * channels // lanes) * height * width
    return tensor._replace(blocked=(taps, -(-merged * count // groups // FRACTAL), FRACTAL, lanes))


def packed(tensor: HostTensor, array: Array, groups: int) -> Array:
    array, lanes = array.reshape(tensor.shape), tensor.blocked[-1]
    if tensor.format == NZ:
        blocks = _split(_padded(array, -2, FRACTAL), array.ndim - 1, lanes).swapaxes(-2, -3)
    elif tensor.format in IMAGE_FORMATS:
        blocks = np.moveaxis(_split(array, 1, lanes), (1, 2), (-4, -1))
    else:
        filters = _padded(_diagonals(array, groups, _groups_merged(tensor.shape, groups, lanes)), 1, FRACTAL)
        blocks = np.moveaxis(_split(filters, 2, lanes), (1, 2, 3), (-2, -5, -1))
    return np.ascontiguousarray(blocks).reshape(tensor.blocked)


def unpacked(tensor: HostTensor, stored: Array, groups: int) -> Array:
    numbers = packed(tensor, np.arange(1, math.prod(tensor.shape) + 1), groups).ravel()
    values = np.empty(math.prod(tensor.shape) + 1, stored.dtype)
    values[numbers] = stored
    return values[1:]


def _groups_merged(shape: Sequence[int], groups: int, lanes: int) -> int:
    """So many groups become one, whose channels then fill whole blocks."""
    filters, channels = shape[0] // groups, shape[1]
    return min(groups, math.lcm(lanes // math.gcd(channels, lanes), FRACTAL // math.gcd(filters, FRACTAL)))


def _diagonals(weights: Array, groups: int, merged: int) -> Array:
    """For each set of merged groups, a weight that has theirs along its diagonal."""
    filters, channels, *taps = len(weights) // groups, *weights.shape[1:]
    result = np.zeros((-(-groups // merged), merged, filters, merged, channels, *taps), weights.dtype)
    sets, places = np.divmod(np.arange(groups), merged)
    result[sets, places, :, places] = weights.reshape(groups, filters, channels, *taps)
    return result.reshape(len(result), merged * filters, merged * channels, *taps)


def _padded(array: Array, axis: int, step: int) -> Array:
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, -array.shape[axis] % step)
    return np.pad(array, widths)


def _split(array: Array, axis: int, lanes: int) -> Array:
    padded = _padded(array, axis, lanes)
    return padded.reshape(*array.shape[:axis], padded.shape[axis] // lanes, lanes, *array.shape[axis + 1 :])
