import ctypes
import math
from pathlib import Path

import numpy as np

kernels = ctypes.CDLL(str(Path(__file__).with_name("libkernels.so")))


def run(op, inputs, attrs):
    if op not in ("relu", "sigmoid", "softmax") or inputs[0].dtype != np.float32:
        raise NotImplementedError(f"no {op} in this dtype")
    # The kernels work along the last axis of a dense array.
    axis = attrs.get("dim", -1)
    x = np.ascontiguousarray(np.moveaxis(np.atleast_1d(inputs[0]), axis, -1))
    y = np.empty_like(x)
    rows, length = ctypes.c_size_t(math.prod(x.shape[:-1])), ctypes.c_size_t(x.shape[-1])
    getattr(kernels, op)(x.ctypes, y.ctypes, rows, length)
    return [np.moveaxis(y, -1, axis).reshape(inputs[0].shape)]
