"""Forty of the farm's operators, written again as a user would write them. A file for `--spec`."""

import numpy as np
import torch
import torch.nn.functional as functional
from scipy.special import erf as error_function

from cases import golden


def _axes(x, dim):
    return None if not x.ndim or dim in (None, []) else tuple(np.atleast_1d(dim))


def _rows(normalized_shape):
    return tuple(range(-len(normalized_shape), 0))


@golden
def relu(x):
    return np.maximum(x, 0)


@golden
def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@golden
def silu(x):
    return x / (1 + np.exp(-x))


@golden
def gelu(x):
    return 0.5 * x * (1 + error_function(x / 2**0.5))


@golden
def leaky_relu(x, negative_slope=0.01):
    return np.where(x > 0, x, x * negative_slope)


@golden
def elu(x, alpha=1.0):
    return np.where(x > 0, x, alpha * np.expm1(x))


@golden
def softplus(x, beta=1.0, threshold=20.0):
    return functional.softplus(x, beta, threshold)


@golden
def mish(x):
    return x * np.tanh(np.logaddexp(x, 0))


@golden
def hardswish(x):
    return functional.hardswish(x)


@golden
def tanh(x):
    return np.tanh(x)


@golden
def exp(x):
    return np.exp(x)


@golden
def log(x):
    return np.log(x)


@golden
def sqrt(x):
    return np.sqrt(x)


@golden
def sin(x):
    return np.sin(x)


@golden
def erf(x):
    return torch.erf(x)


@golden
def floor(x):
    return np.floor(x)


@golden
def add(x, y, alpha=1):
    return x + alpha * y


@golden
def mul(x, y):
    return x * y


@golden
def div(x, y):
    return x / y


@golden
def addcmul(x, tensor1, tensor2, value=1):
    return x + value * tensor1 * tensor2


@golden
def gt(x, y):
    return x > y


@golden
def maximum(x, y):
    return np.maximum(x, y)


@golden
def softmax(x, dim):
    powers = np.exp(x - x.max(dim, keepdims=True))
    return powers / powers.sum(dim, keepdims=True)


@golden
def log_softmax(x, dim):
    return torch.log_softmax(x, dim)


@golden
def logsumexp(x, dim, keepdim=False):
    return torch.logsumexp(x, dim, keepdim)


@golden
def sum_(x, dim=None, keepdim=False):
    return x.sum(_axes(x, dim), keepdims=keepdim)


@golden
def mean(x, dim=None, keepdim=False):
    return x.mean(_axes(x, dim), keepdims=keepdim)


@golden
def amax(x, dim=None, keepdim=False):
    return x.max(_axes(x, dim), keepdims=keepdim)


@golden
def var(x, dim=None, correction=1, keepdim=False):
    return x.var(_axes(x, dim), ddof=correction, keepdims=keepdim)


@golden
def cumsum(x, dim):
    return np.cumsum(x, dim).reshape(x.shape)


@golden
def layer_norm(x, weight=None, bias=None, *, normalized_shape, eps=1e-5):
    rows = _rows(normalized_shape)
    y = (x - x.mean(rows, keepdims=True)) / np.sqrt(x.var(rows, keepdims=True) + eps)
    y = y if weight is None else y * weight
    return y if bias is None else y + bias


@golden(choices={"eps": (1e-5, 1e-6)})
def rms_norm(x, weight=None, *, normalized_shape, eps):
    y = x / np.sqrt((x * x).mean(_rows(normalized_shape), keepdims=True) + eps)
    return y if weight is None else y * weight


@golden
def matmul(a, b):
    return a @ b


@golden
def linear(x, weight, bias=None):
    return x @ weight.T + (0 if bias is None else bias)


@golden
def conv2d(x, weight, bias=None, stride=1, dilation=1, groups=1):
    return functional.conv2d(x, weight, bias, stride, 0, dilation, groups)


@golden
def avg_pool2d(x, kernel_size, stride=None):
    return functional.avg_pool2d(x, kernel_size, stride or kernel_size)


@golden
def swiglu(x, dim=-1):
    gate, value = np.split(x, 2, dim)
    return gate / (1 + np.exp(-gate)) * value


@golden
def dynamic_quant(x):
    scale = np.abs(x).max(-1, keepdims=True) / 127
    return np.rint(x / np.where(scale == 0, 1, scale)).astype(np.int8), scale[..., 0]


@golden
def mse_loss(x, target, reduction="mean"):
    return functional.mse_loss(x, target, reduction=reduction)


@golden
def index_select(x, index, dim):
    return torch.index_select(x, dim, index)
