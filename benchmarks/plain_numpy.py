"""Calls of about a million elements, at least one for each operator family, and the same work in numpy."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

MILLION = 1_000_000


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def normalised(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def in_groups(x, weight, bias):
    return normalised(x.reshape(len(x), 8, -1)).reshape(x.shape) * weight[:, None, None] + bias[:, None, None]


def gelu(x):
    return 0.5 * x * (1 + np.tanh(0.8 * (x + 0.04 * x * x * x)))


def swiglu(x):
    gate, value = np.split(x, 2, -1)
    return gate / (1 + np.exp(-gate)) * value


def convolution(x, weight):
    windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    return np.tensordot(windows, weight, [(1, 4, 5), (1, 2, 3)])


def pooling_windows(x):
    return sliding_window_view(x, (3, 3), (2, 3))[:, :, ::2, ::2]


def pooled_with_places(x):
    windows = pooling_windows(x)
    flat = windows.reshape(*windows.shape[:4], 9)
    return flat.max(-1), flat.argmax(-1)


def added_at(x, index, source):
    y = x.copy()
    np.add.at(y, (np.arange(len(x))[:, None], index), source)
    return y


def quantised(x):
    scale = np.abs(x).max(-1, keepdims=True) / 127
    return np.rint(x / scale).astype(np.int8), scale


def calls(rng):
    """Each is an operator, its inputs and attributes, and a numpy function of the inputs."""

    def floats(*shape):
        return rng.uniform(-2, 2, shape).astype(np.float32)

    n, side, tokens = 2 * int(rng.integers(350, 700)), int(rng.integers(50, 75)), int(rng.integers(800, 1200))
    m, batch, small = MILLION // n, round(MILLION / 64 / side**2), int(rng.integers(12, 20))
    x, y, row, images = floats(m, n), floats(m, n), floats(n), floats(batch, 64, side, side)
    places, heads, pair = rng.integers(0, n, (m, n)), floats(2, 8, tokens, 64), x.reshape(2, -1)
    tiny, matrices = floats(MILLION // 16, 4, 4), floats(MILLION // small**2, small, small)
    pool = {"kernel_size": 3, "stride": 2}
    return [
        ("gelu", [x], {"approximate": "tanh"}, gelu),
        ("sigmoid_backward", [x, y], {}, lambda grad, y: grad * (1 - y) * y),
        ("add", [x, row], {}, np.add),
        ("sin", [x], {}, np.sin),
        ("tan", [x], {}, np.tan),
        ("atan2", [x, y], {}, np.arctan2),
        ("floor", [x], {}, np.floor),
        ("where", [x > 0, x, y], {}, np.where),
        ("lt", [x, y], {}, np.less),
        ("foreach_mul", [np.array_split(x, 8)], {"scalar": 2.0}, lambda xs: [one * 2 for one in xs]),
        ("apply_gradient_descent", [x, floats(1), y], {}, lambda x, rate, step: x - rate * step),
        ("modulate", [x[None], y[:1], y[1:2]], {}, lambda x, scale, shift: x * (1 + scale) + shift),
        ("mse_loss", [x, y], {}, lambda x, y: np.square(x - y).mean()),
        ("swiglu", [x], {"dim": -1}, swiglu),
        ("sum", [x], {"dim": 0}, lambda x: x.sum(0)),
        ("cumsum", [x], {"dim": 1}, lambda x: x.cumsum(1)),
        ("softmax", [x], {"dim": -1}, softmax),
        ("softmax", [pair], {"dim": -1}, softmax),
        ("layer_norm", [x], {"normalized_shape": [n]}, normalised),
        ("layer_norm", [pair], {"normalized_shape": [pair.shape[1]]}, normalised),
        ("group_norm", [images, floats(64), floats(64)], {"num_groups": 8}, in_groups),
        ("dynamic_quant", [x], {}, quantised),
        ("matmul", [x, floats(n, m)], {}, np.matmul),
        ("matmul", [tiny, tiny], {}, np.matmul),
        ("matmul", [matrices, matrices], {}, np.matmul),
        ("scaled_dot_product_attention", [heads] * 3, {}, lambda q, k, v: softmax(q @ k.mT / 8) @ v),
        ("graph_add_relu", [x, y], {}, lambda x, y: np.maximum(x + y, 0)),
        ("permute", [images], {"dims": [0, 2, 3, 1]}, lambda x: x.transpose(0, 2, 3, 1).copy()),
        ("cat", [[x[: m // 2], y[: m // 2]]], {"dim": 1}, lambda xs: np.concatenate(xs, 1)),
        ("to_nc1hwc0", [images], {}, lambda x: x.reshape(batch, 4, 16, -1).mT.copy()),
        ("conv2d", [images, floats(64, 64, 3, 3)], {"padding": 1}, convolution),
        ("max_pool2d", [images], pool, lambda x: pooling_windows(x).max((4, 5))),
        ("max_pool2d", [images], pool | {"return_indices": True}, pooled_with_places),
        ("embedding", [rng.integers(0, m, m), x], {}, lambda index, weight: weight[index]),
        ("gather", [x, places], {"dim": 1}, lambda x, index: np.take_along_axis(x, index, 1)),
        ("scatter_add", [x, places, y], {"dim": 1}, added_at),
        ("topk", [x], {"k": 10}, lambda x: np.argsort(-x)[:, :10]),
    ]
