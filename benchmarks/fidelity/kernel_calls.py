"""A row as a call of the kernel that it names, in that CANN operator's own terms."""

from dataclasses import replace
from typing import Any

from benchmarks.fidelity.calls import vector_call_of
from benchmarks.fidelity.rows import Row
from cases import Case, Tensor

# These take a number as a tensor. As calls of the farm's operators they get it, even when only timed.
_BOUND = (("ForeachAddcdivScalar",), ("ForeachNorm",))


def kernel_call_of(row: Row) -> Case | None:
    if row.kernels in _BOUND:
        return vector_call_of(row)
    if len(row.kernels) != 1 or not (parts := _parts(row)):
        return None
    inputs, outputs, attrs = parts
    return Case(row.kernels[0], tuple(inputs), attrs, outputs=tuple(outputs))


def _parts(row: Row) -> tuple[Any, Any, dict[str, Any]] | None:
    inputs, attrs, x = row.inputs, row.attrs, row.inputs[0]
    match row.kernels[0]:
        case "RmsNorm":
            return inputs, [x, Tensor("float32", (*x.shape[:-1], 1))], attrs
        case "DynamicQuant":
            return inputs, _quantised(x), attrs
        case "AddRmsNormDynamicQuant":
            levels, scales = _quantised(x)
            return inputs, [levels, levels, x, scales, scales], attrs
        case "GroupNormSilu":
            moments = Tensor(x.dtype, (x.shape[0], attrs["num_groups"]))
            return inputs, [x, moments, moments], attrs | {"eps": attrs["epsilon"], "activate_silu": False}
        case "SwiGlu":
            return inputs, [_halved(x, attrs["dim"])], attrs
        case "DequantSwigluQuant":
            given = [*inputs[:3], None, *inputs[3:]]
            return given, _quantised(_halved(x, -1)), attrs | {"quant_mode": "dynamic"}
    return None


def _quantised(x: Tensor) -> list[Tensor]:
    return [Tensor("int8", x.shape), Tensor("float32", x.shape[:-1])]


def _halved(x: Tensor, dim: int) -> Tensor:
    return replace(x, shape=tuple(n // 2 if at == dim % x.ndim else n for at, n in enumerate(x.shape)))
