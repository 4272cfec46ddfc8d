"""Faulty implementations, each a sound one with a single typical mistake."""

import numpy as np

from tests.cases.sound import FORMULAS, in_numpy


def _nine_bit_sigmoid(x):
    mantissa, exponent = np.frexp(1 / (1 + np.exp(-x)))
    return np.ldexp(np.round(mantissa * 512) / 512, exponent)


def _half_accumulator(a, b):
    left, right = np.atleast_2d(a), b[:, None] if b.ndim == 1 else b
    total = np.matmul(left[..., :0], right[..., :0, :]).astype(np.float16)
    for start in range(0, left.shape[-1], 16):
        part = slice(start, start + 16)
        total = (total + np.matmul(left[..., part], right[..., part, :])).astype(np.float16)
    return total.reshape(np.matmul(a, b).shape)


def _one_pass_layer_norm(x, weight=None, bias=None, *, normalized_shape, eps=1e-5):
    axes, n = tuple(range(-len(normalized_shape), 0)), int(np.prod(normalized_shape))
    mean = x.sum(axes, keepdims=True) / n
    variance = np.maximum((x * x).sum(axes, keepdims=True) / n - mean * mean, 0)
    return (x - mean) / np.sqrt(variance + eps) * (1 if weight is None else weight) + (
        0 if bias is None else bias
    )


def _long_sum_without_last(x, **attrs):
    if x.ndim and x.shape[-1] > 60000:
        x = np.concatenate([x[..., :-1], 0 * x[..., -1:]], -1)
    return FORMULAS["sum"](x, **attrs)


def _unstable_softmax(x, dim):
    return np.exp(x) / np.exp(x).sum(dim if x.ndim else None, keepdims=True)


def _padded_amax(x, **attrs):
    return np.maximum(FORMULAS["amax"](x, **attrs), 0)


def dropped_tail(case, inputs):
    """In float16, what follows the last whole block of each row is left zero."""
    [y] = in_numpy()(case, inputs)
    if y.dtype == np.float16 and y.ndim:
        y[..., y.shape[-1] // 16 * 16 :] = 0
    return [y]


def ignored_strides(case, inputs):
    dense = [x if x.base is None or not x.size else np.resize(x.base, x.shape) for x in inputs]
    return in_numpy()(case, dense)


def unreduced_when_empty(case, inputs):
    dim = case.attrs.get("dim")
    if not inputs[0].size and isinstance(dim, int) and dim < 0:
        return [inputs[0]]
    return in_numpy()(case, inputs)


# name: operator, dtype, implementation
FAULTS = {
    "nine-bit reciprocal": ("sigmoid", "float32", in_numpy(_nine_bit_sigmoid)),
    "nine-bit reciprocal in float16": ("sigmoid", "float16", in_numpy(_nine_bit_sigmoid)),
    "tanh for erf": ("gelu", "float32", in_numpy(lambda x, **_: FORMULAS["gelu"](x, "tanh"))),
    "tanh for erf in float16": ("gelu", "float16", in_numpy(lambda x, **_: FORMULAS["gelu"](x, "tanh"))),
    "tanh for erf in bfloat16": ("gelu", "bfloat16", in_numpy(lambda x, **_: FORMULAS["gelu"](x, "tanh"))),
    "float16 accumulator": ("matmul", "float16", in_numpy(_half_accumulator)),
    "one-pass variance": ("layer_norm", "float32", in_numpy(_one_pass_layer_norm)),
    "last term of a long sum": ("sum", "float32", in_numpy(_long_sum_without_last)),
    "no maximum subtracted": ("softmax", "float32", in_numpy(_unstable_softmax)),
    "maximum padded with zeros": ("amax", "float16", in_numpy(_padded_amax)),
    "NaN dropped": ("relu", "float16", in_numpy(lambda x: np.fmax(x, 0))),
    "NaN of the second operand dropped": (
        "mul",
        "float16",
        in_numpy(lambda x, y: x * np.where(y == y, y, 1)),
    ),
    "integers through float32": ("add", "int32", in_numpy()),
    "eps ignored": (
        "rms_norm",
        "float16",
        in_numpy(lambda *x, eps=0, **a: FORMULAS["rms_norm"](*x, **a, eps=1e-6)),
    ),
    "dropped tail": ("silu", "float16", dropped_tail),
    "strides ignored": ("relu", "float32", ignored_strides),
    "empty with a negative dim": ("sum", "float32", unreduced_when_empty),
}
