"""Signatures: a `(dtype, shape)` for each input, a list of them, or None for an absent one."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from opsnn.tensor import Tensor


def is_dynamic(signature: Sequence[Any]) -> bool:
    return any(None in shape for _, shape in members(signature))


def _is_list(entry: Any) -> bool:
    return isinstance(entry, list | tuple) and not (entry and isinstance(entry[0], str))


def members(entries: Sequence[Any]) -> Iterator[Any]:
    """Each tensor, or `(dtype, shape)`, of the inputs, with lists opened and absent ones left out."""
    for entry in entries:
        if _is_list(entry):
            yield from members(entry)
        elif entry is not None:
            yield entry


def map_signature(entries: Sequence[Any], make: Callable[[str, Any], Any]) -> list[Any]:
    return [map_signature(entry, make) if _is_list(entry) else entry and make(*entry) for entry in entries]


def check_signature(tensors: list[Tensor], promised: list[Any]) -> None:
    if len(tensors) != len(promised):
        raise ValueError(f"inputs: prepared for {len(promised)} tensors, and given {len(tensors)}")
    for tensor, (dtype, shape) in zip(tensors, promised, strict=True):
        fits = len(shape) == tensor.ndim and all(
            n in (None, m) for n, m in zip(shape, tensor.shape, strict=True)
        )
        if not fits or dtype != tensor.dtype.name:
            raise ValueError(f"inputs: prepared for {dtype}{list(shape)}, and given {tensor}")
