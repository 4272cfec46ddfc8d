"""An adapter: opsnn with one operator that is subtly wrong, in a way that real libraries have been."""

import numpy as np

import opsnn


def _sound(op, *inputs, **attrs):
    return opsnn.run(op, list(inputs), attrs)[0]


def _cut(x, bits):
    """So many bits of the fraction are kept, and the rest dropped."""
    mask = np.uint32(0xFFFFFFFF << (23 - bits) & 0xFFFFFFFF)
    return (x.astype(np.float32).view(np.uint32) & mask).view(np.float32).astype(x.dtype)


def _without_last(x, axis):
    x = x.copy()
    np.moveaxis(x, axis, 0)[-1] = 0
    return x


def _by_tanh(x):
    wide = x.astype(np.float64)
    return np.tanh(1.1283792 * wide + 0.1009092 * wide**3).astype(x.dtype)


def _edge_padded(x, *rest, padding=(0, 0), **attrs):
    return _sound(
        "conv2d", np.pad(x, [(0, 0), (0, 0), *zip(padding, padding, strict=True)], "edge"), *rest, **attrs
    )


def _mean_of_one_fewer(x, **attrs):
    y = _sound("mean", x, **attrs)
    count = x.size // y.size
    return (y.astype(np.float64) * count / (count - 1)).astype(x.dtype)


def _deep(op, least, wrong):
    """Only the variant of the kernel for so many channels, or so long a sum, is wrong."""
    axis = -1 if op == "matmul" else 1
    return lambda x, *rest, **attrs: _sound(
        op, wrong(x, axis) if x.shape[axis] >= least else x, *rest, **attrs
    )


FAULTS = {
    "erf: by the tanh formula": _by_tanh,
    "matmul: factors cut to 10 bits": lambda a, b: _sound("matmul", _cut(a, 10), _cut(b, 10)),
    "matmul: factors cut to 7 bits": lambda a, b: _sound("matmul", _cut(a, 7), _cut(b, 7)),
    "matmul: a long sum loses its last term": _deep("matmul", 1024, _without_last),
    "mean: divides by one fewer": _mean_of_one_fewer,
    "softmax: logits clipped at 5": lambda x, **attrs: _sound("softmax", np.minimum(x, 5), **attrs),
    "sqrt: 8 bits": lambda x: _cut(_sound("sqrt", x), 8),
    "div: by a reciprocal of 8 bits": lambda x, y: _sound("mul", x, _cut(_sound("reciprocal", y), 8)),
    "pow: saturates at 256": lambda x, **attrs: np.minimum(_sound("pow", x, **attrs), 256),
    "add: flushes results under 1e-3": lambda x, y: (z := _sound("add", x, y)) * (abs(z) > 1e-3),
    "conv2d: pads with the edge": _edge_padded,
    "conv2d: loses the last of 512 channels": _deep("conv2d", 512, _without_last),
    "conv2d: 256 channels are cut to 7 bits": _deep("conv2d", 256, lambda x, _: _cut(x, 7)),
    "batch_norm: eps is 1e-3": lambda *inputs, **attrs: _sound(
        "batch_norm", *inputs, **attrs | {"eps": 1e-3}
    ),
    "relu: leaks 1e-4": lambda x: _sound("leaky_relu", x, negative_slope=1e-4),
    "max_pool2d: skips the last column": lambda x, **attrs: _sound(
        "max_pool2d", _without_last(x, -1), **attrs
    ),
    "linear: loses the last bias": lambda x, weight, bias: _sound(
        "linear", x, weight, _without_last(bias, 0)
    ),
}
_wrong = {}


def configure(options):
    _wrong.clear()
    if fault := options.get("fault"):
        _wrong[fault.partition(":")[0]] = FAULTS[fault]


def run(op, inputs, attrs):
    return [_wrong[op](*inputs, **attrs)] if op in _wrong else opsnn.run(op, inputs, attrs)
