"""The reference for MatmulLeakyRelu, which is not one of the farm's own operators."""

import numpy as np

from cases import golden


@golden(like="linear", dtypes=("float16",), choices={"negative_slope": (0.01, 0.5)})
def matmul_leaky_relu(x, weight, bias=None, negative_slope=0.01):
    y = x @ weight.T if bias is None else x @ weight.T + bias
    return np.maximum(y, y * negative_slope)
