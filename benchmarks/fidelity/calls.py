"""A row as calls of the farm's operators. Rows that our operators cannot compute as they stand have none."""

from dataclasses import replace
from enum import StrEnum
from typing import Any

from benchmarks.fidelity.rows import Row
from cases import Case, Tensor


class Group(StrEnum):
    VECTOR = "vector, one kernel"
    CHAIN = "vector, several kernels"
    CUBE = "products and convolutions"
    ATTENTION = "attention"


def calls_of(row: Row) -> tuple[Group, list[Case]] | None:
    if case := _on_cube(row):
        return Group.CUBE, [case]
    if case := _attention(row):
        return Group.ATTENTION, [case]
    if len(row.kernels) == 1:
        return (Group.VECTOR, [case]) if (case := vector_call_of(row)) else None
    return (Group.CHAIN, chain) if (chain := _chain(row)) else None


def _call(op: str, *inputs: Any, **attrs: Any) -> Case:
    return Case(op, inputs, attrs)


def vector_call_of(row: Row) -> Case | None:
    inputs, attrs, x = row.inputs, row.attrs, row.inputs[0]
    match row.operator:
        case "sigmoid" | "gelu" | "mish" | "maximum" | "softmax" | "dynamic_quant":
            return _call(row.operator, *inputs, **attrs)
        case "swi_glu":
            return _call("swiglu", x, **attrs)
        case "rms_norm":
            return _call("rms_norm", *inputs, normalized_shape=list(inputs[1].shape), eps=attrs["epsilon"])
        case "group_norm":
            return _call("group_norm", *inputs, num_groups=attrs["num_groups"], eps=attrs["epsilon"])
        case "foreach_addcdiv_scalar":
            return _call("foreach_addcdiv", *inputs, value=attrs["scalar"])
        case "foreach_norm":
            return _call("foreach_norm", x, ord=attrs["scalar"])
        case "adaptive_avg_pool_3d":
            return _call("adaptive_avg_pool3d", x, **attrs)
        case "transpose":
            return _call("permute", x, dims=attrs["perm"])
        case "apply_adam_w":
            var, grad, m, v = inputs
            settings = [Tensor(x.dtype, (1,), constant=0.5)] * 7
            return _call("apply_adam_w", var, m, v, *settings, grad, maximize=attrs["maximize"])
        case "dequant_swiglu_quant":
            return _call(row.operator, *inputs, dynamic=True, **attrs)
        case "add_rms_norm_dynamic_quant":
            return _call(row.operator, *inputs, eps=attrs["epsilon"])
    return None


def _chain(row: Row) -> list[Case]:
    """A call for each kernel that was measured. Each starts with an empty L2, where the chip's did not."""
    x = row.inputs[0]
    match row.operator, row.kernels:
        case "exp", kernels:
            number = Tensor(x.dtype, ())
            return [_call(name.lower(), x, *[number] * (name != "Exp")) for name in kernels]
        case "masked_scale", ("Cast", "Mul", "Mul" | "Muls"):
            mask = row.inputs[1]
            return [
                _call("cast", mask, dtype=x.dtype),
                _call("mul", x, x),
                _call("mul", x, Tensor(x.dtype, ())),
            ]
        case "arg_max", ("ArgMaxV2", "Cast"):
            return [
                _call("argmax", x, **row.attrs),
                _call("cast", Tensor("int32", x.shape[:-1]), dtype="int64"),
            ]
    return []


def _on_cube(row: Row) -> Case | None:
    """The chip's times include the kernels that change layouts, as ours do."""
    inputs, attrs = row.inputs, row.attrs
    match row.operator:
        case "conv_2d":
            window = {
                "stride": attrs["strides"],
                "dilation": attrs["dilations"],
                "padding": attrs["pads"][::2],
            }
            return _call("conv2d", *inputs, **window)
        case "depthwise_conv_2d":
            image, weight, bias = inputs
            window = {name: attrs[name] for name in ("stride", "dilation", "padding", "groups")}
            return _call(
                "conv2d",
                image,
                replace(weight, shape=(weight.shape[0], 1, *weight.shape[1:])),
                bias,
                **window,
            )
        case "conv_3d_backprop_filter":
            x, grad = inputs
            return _call(
                "convolution_backward",
                grad,
                x,
                Tensor(x.dtype, tuple(attrs["filter_size"])),
                bias_sizes=None,
                stride=attrs["strides"],
                padding=attrs["pads"][::2],
                dilation=attrs["dilations"],
                transposed=False,
                output_padding=[0, 0, 0],
                groups=attrs["groups"],
                output_mask=[False, True, False],
            )
        case "quant_matmul":
            a, b, scale, offset, per_token, bias = (*inputs, None, None, None)[:6]
            return _call(
                row.operator, a, b, scale, offset, bias, per_token, output_dtype=attrs["output_dtype"]
            )
        case "grouped_matmul" if not attrs["transpose_weight"]:
            return _call(row.operator, *inputs[:2], None, *inputs[2:], groups=attrs["group_list"])
        case "weight_quant_batch_matmul":
            return _call("weight_quant_matmul", *inputs)
    return None


def _attention(row: Row) -> Case | None:
    """Heads come before positions here, and after them in the rows: the same bytes in another order."""
    if row.operator not in ("mha", "gqa"):
        return None
    query, key, value = (replace(x, shape=tuple(x.shape[at] for at in (0, 2, 1, 3))) for x in row.inputs)
    # With fewer queries than keys, the chip's mask hides almost nothing, and PyTorch's almost everything.
    is_causal = row.attrs["is_causal"] and query.shape[2] == key.shape[2]
    shared = query.shape[1] != key.shape[1]
    return _call("scaled_dot_product_attention", query, key, value, is_causal=is_causal, enable_gqa=shared)
