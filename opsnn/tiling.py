"""Cutting work into tiles, and sharing tiles between cores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import npu


@dataclass(frozen=True)
class Overrides:
    """Choices that a user, or `farm tune`, makes in the library's place. 0 leaves one to the library."""

    tile: int = 0  # the most elements in a tile
    slots: int = 0  # buffers in each queue
    cores: int = 0

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Overrides":
        for key, value in given.items():
            if key not in cls.__annotations__:
                raise ValueError(f"tiling: unknown key {key}; choose from {', '.join(cls.__annotations__)}")
            if not isinstance(value, int) or value < 0:
                raise ValueError(f"tiling: {key} must be a whole number, not {value!r}")
        return cls(**given)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(a: int, b: int) -> int:
    return ceil_div(a, b) * b


def share(total: int) -> range:
    """In a kernel: this core's run of `total` units. The first cores take one more each."""
    core = npu.get_block_idx()
    each, extra = divmod(total, npu.get_block_num())
    start = core * each + min(core, extra)
    return range(start, start + each + (core < extra))


def in_turn(total: int) -> range:
    """In a kernel: this core's units when they are dealt out one at a time, as general paths do."""
    return range(npu.get_block_idx(), total, npu.get_block_num())


def offset_of(index: int, shape: Sequence[int], strides: Sequence[int]) -> int:
    """Where the index-th element, in row-major order, lies."""
    offset = 0
    for extent, stride in zip(reversed(shape), reversed(strides), strict=True):
        index, position = divmod(index, extent)
        offset += position * stride
    return offset
