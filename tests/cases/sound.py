"""Sound implementations of the core operators, written apart from the references."""

import ml_dtypes
import numpy as np
import scipy.special

import cases


def verdict_on(case, run):
    inputs = cases.make_inputs(case)
    with np.errstate(all="ignore"):
        outputs = [np.asarray(output) for output in run(case, inputs)]
    return cases.expect(case, inputs).judge(outputs)


def failures(op, run, count=200, **filters):
    """The generated cases on which `run(case, inputs)` fails, each with its verdict."""
    judged = ((case, verdict_on(case, run)) for case in cases.Generation(op, count=count, **filters).cases())
    return [(case, verdict) for case, verdict in judged if verdict.status not in ("pass", "skipped")]


def _softmax(x, dim):
    if not x.ndim:
        return np.exp(x - x)
    powers = np.exp(x - x.max(dim, keepdims=True, initial=-np.inf))
    return powers / np.cumsum(powers, dim).take([-1], dim) if x.size else x


def _gelu(x, approximate="none"):
    if approximate == "none":
        return 0.5 * x * (1 + scipy.special.erf(x * 0.7071067811865476))
    return 0.5 * x * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


def _row_mean(x, normalized_shape):
    axes = tuple(range(-len(normalized_shape), 0))
    return x.sum(axes, keepdims=True) / int(np.prod(normalized_shape))


def _rms_norm(x, weight=None, *, normalized_shape, eps=None):
    eps = np.finfo(x.dtype).eps if eps is None else eps
    y = x / np.sqrt(_row_mean(x * x, normalized_shape) + eps)
    return y if weight is None else y * weight


def _layer_norm(x, weight=None, bias=None, *, normalized_shape, eps=1e-5):
    y = _rms_norm(x - _row_mean(x, normalized_shape), weight, normalized_shape=normalized_shape, eps=eps)
    return y if bias is None else y + bias


def _reduction(function):
    def reduce(x, dim=None, keepdim=False):
        axes = None if not x.ndim else tuple(dim) if isinstance(dim, list) else dim
        return function(x, axes, keepdims=keepdim)

    return reduce


FORMULAS = {
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "relu": lambda x: np.maximum(x, 0),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu": _gelu,
    "add": lambda x, y, alpha=1: x + alpha * y,
    "mul": np.multiply,
    "softmax": _softmax,
    "sum": _reduction(np.sum),
    "amax": _reduction(np.amax),
    "layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    "matmul": np.matmul,
}


def in_numpy(formula=None):
    """Runs a formula, by default the sound one, in float32 or float64, and rounds once."""

    def run(case, inputs):
        dtype = case.inferred[0][0].dtype
        working = np.float64 if dtype == "float64" else np.float32
        operands = [None if x is None else x.astype(working) for x in inputs]
        result = (formula or FORMULAS[case.op])(*operands, **case.attrs)
        return [np.asarray(result).astype(dtype)]

    return run


def in_torch(case, inputs):
    import torch

    def to_torch(x):
        if x is not None and x.dtype == ml_dtypes.bfloat16:
            return torch.from_numpy(x.view(np.int16)).view(torch.bfloat16)
        return None if x is None else torch.from_numpy(x)

    x, *rest = map(to_torch, inputs)
    function = getattr(torch.nn.functional, case.op, None) or getattr(torch, case.op)
    if case.op.endswith("norm"):
        y = function(x, **dict(zip(("weight", "bias"), rest, strict=False)), **case.attrs)
    elif case.op == "sum":
        y = function(x, **{"dim": None, **case.attrs})
    else:
        y = function(x, *rest, **case.attrs)
    return [y.view(torch.int16).numpy().view(ml_dtypes.bfloat16) if y.dtype == torch.bfloat16 else y.numpy()]


_ONNX_NODES = {"sigmoid": "Sigmoid", "gelu": "Gelu", "softmax": "Softmax", "sum": "ReduceSum"}
_ONNX_NODES |= {"matmul": "MatMul", "layer_norm": "LayerNormalization", "rms_norm": "RMSNormalization"}


def in_onnxruntime(case, inputs):
    """Its own kernel for float32 tensors with elements and axes; numpy for the rest."""
    import onnxruntime
    from onnx import TensorProto, helper

    x, attrs = inputs[0], case.attrs
    if not all(tensor.size and tensor.ndim for tensor in case.tensors):
        return in_numpy()(case, inputs)
    arrays, options = [array for array in inputs if array is not None], {}
    if case.op.endswith("norm"):
        row = attrs["normalized_shape"]
        weight = inputs[1] if len(inputs) > 1 and inputs[1] is not None else np.ones(row, np.float32)
        arrays = [x, weight, *(bias for bias in inputs[2:] if bias is not None)]
        eps = attrs.get("eps", 1e-5 if case.op == "layer_norm" else None) or 2.0**-23
        options = {"axis": -len(row), "epsilon": eps}
    elif case.op == "sum":
        arrays += [np.array(attrs.get("dim", range(x.ndim)), np.int64).reshape(-1)]
        options = {"keepdims": int(attrs.get("keepdim", False))}
    elif case.op in ("softmax", "gelu"):
        options = {"axis": attrs["dim"]} if case.op == "softmax" else attrs
    feeds = {f"x{at}": np.ascontiguousarray(array) for at, array in enumerate(arrays)}
    if case.op == "silu":
        nodes = [helper.make_node("Sigmoid", ["x0"], ["s"]), helper.make_node("Mul", ["x0", "s"], ["y"])]
    else:
        nodes = [helper.make_node(_ONNX_NODES[case.op], list(feeds), ["y"], **options)]
    given = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in feeds.items()
    ]
    graph = helper.make_graph(
        nodes, "g", given, [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)], ir_version=10)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), settings).run(None, feeds)
