"""One operator of each family at a million elements, through `opsnn.run`, beside plain float32 numpy.

python benchmarks/families.py
"""

import os
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import opsnn
from farm.host.allocator import keep_freed_memory

FLOOR_MS = 8
RNG = np.random.default_rng()


def floats(*shape):
    return RNG.uniform(-2, 2, shape).astype(np.float32)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def normalised(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def convolution(x, weight):
    windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    return np.tensordot(windows, weight, [(1, 4, 5), (1, 2, 3)])


def added_at(x, index, source):
    y = x.copy()
    np.add.at(y, (np.arange(len(x))[:, None], index), source)
    return y


def quantised(x):
    scale = np.abs(x).max(-1, keepdims=True) / 127
    return np.rint(x / scale).astype(np.int8), scale


x, y, row, images = floats(1000, 1000), floats(1000, 1000), floats(1000), floats(4, 64, 63, 63)
places, heads = RNG.integers(0, 1000, (1000, 1000)), floats(2, 8, 1000, 64)

# The allowed multiple of numpy's time, the call, and the same in numpy.
WORK = [
    (
        10,
        "gelu",
        [x],
        {"approximate": "tanh"},
        lambda x: 0.5 * x * (1 + np.tanh(0.8 * (x + 0.04 * x * x * x))),
    ),
    (10, "add", [x, row], {}, np.add),
    (10, "sin", [x], {}, np.sin),
    (10, "foreach_mul", [list(x.reshape(8, -1))], {"scalar": 2.0}, lambda xs: [one * 2 for one in xs]),
    (10, "mse_loss", [x, y], {}, lambda x, y: np.square(x - y).mean()),
    (10, "swiglu", [x], {"dim": -1}, lambda x: x[:, :500] / (1 + np.exp(-x[:, :500])) * x[:, 500:]),
    (10, "sum", [x], {"dim": 0}, lambda x: x.sum(0)),
    (10, "cumsum", [x], {"dim": 1}, lambda x: x.cumsum(1)),
    (10, "softmax", [x], {"dim": -1}, softmax),
    (10, "layer_norm", [x], {"normalized_shape": [1000]}, lambda x: normalised(x, -1)),
    (10, "group_norm", [images], {"num_groups": 8}, lambda x: normalised(x.reshape(32, -1), -1)),
    (10, "dynamic_quant", [x], {}, quantised),
    (10, "matmul", [x, y], {}, np.matmul),
    (10, "scaled_dot_product_attention", [heads] * 3, {}, lambda q, k, v: softmax(q @ k.mT / 8) @ v),
    (10, "permute", [images], {"dims": [0, 2, 3, 1]}, lambda x: x.transpose(0, 2, 3, 1).copy()),
    (10, "cat", [[x[:500], y[:500]]], {"dim": 1}, lambda xs: np.concatenate(xs, 1)),
    (30, "conv2d", [images, floats(64, 64, 3, 3)], {"padding": 1}, convolution),
    (30, "max_pool2d", [images], {"kernel_size": 3}, lambda x: x.reshape(4, 64, 21, 3, 21, 3).max((3, 5))),
    (30, "embedding", [places[0], x], {}, lambda index, weight: weight[index]),
    (30, "gather", [x, places], {"dim": 1}, lambda x, index: np.take_along_axis(x, index, 1)),
    (30, "scatter_add", [x, places, y], {"dim": 1}, added_at),
    (30, "topk", [x], {"k": 10}, lambda x: np.argsort(-x)[:, :10]),
]


def milliseconds(function, *arguments):
    times = []
    for _ in range(4):
        start = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start)
    return min(times) * 1e3


def main():
    keep_freed_memory()  # as in a host
    rows = []
    for multiple, op, inputs, attrs, plain in WORK:
        ours, theirs = milliseconds(opsnn.run, op, inputs, attrs), milliseconds(plain, *inputs)
        rows.append((ours / max(FLOOR_MS, multiple * theirs), op, ours, theirs))
    print(f"{'operator':30}{'opsnn, ms':>10}{'numpy, ms':>11}{'share of the allowance':>24}")
    for share, op, ours, theirs in sorted(rows, reverse=True):
        print(f"{op:30}{ours:10.1f}{theirs:11.1f}{share:24.0%}")


if __name__ == "__main__":
    main()
