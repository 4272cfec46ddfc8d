"""Contrib operators and rarer legal forms: our reading of each node must agree with onnxruntime's kernel."""

import numpy as np
import pytest

from farm.host.in_process import InProcess
from farm.libraries.installing import install
from farm.libraries.naming import snapshot_of
from farm.models.reading import read_graph, with_inputs
from farm.models.stepping import step_through
from farm.settings import Settings

SHAPE = [1, 4, 32]
MASK = np.int32([[1, 1, 1, 0]])


def contrib(n, kind, *inputs, more=(), **attrs):
    n(kind, *inputs, domain="com.microsoft", **attrs)
    n.nodes[-1].output.extend(more)


def packed(n, *shape):
    return n.rng.integers(0, 256, shape, np.uint8)


def quantised(n):
    return n("QuantizeLinear", "x", 0.02, np.uint8(128)), 0.02, np.uint8(128)


def grouped_attention(n):
    cache, lengths, tables = n.w(2, 1, 1, 3, 16), (np.int32([6]), np.int32(7)), n.w(2, 9, 8)
    inputs = "x", *n.w(2, 1, 4, 16), *cache, *lengths, *tables
    contrib(n, "GroupQueryAttention", *inputs, more="kv", num_heads=2, kv_num_heads=1, do_rotary=1)


FORMS = {
    "fast gelu": lambda n: contrib(n, "FastGelu", "x", n.w(32)),
    "bias gelu": lambda n: contrib(n, "BiasGelu", "x", n.w(32)),
    "quick gelu": lambda n: contrib(n, "QuickGelu", "x"),
    "simplified norm": lambda n: n("SimplifiedLayerNormalization", "x", n.w(32), epsilon=0.5),
    "skip norm": lambda n: contrib(n, "SkipLayerNormalization", "x", n.w(*SHAPE), *n.w(3, 32)),
    "skip simplified norm": lambda n: contrib(
        n, "SkipSimplifiedLayerNormalization", "x", n.w(*SHAPE), *n.w(2, 32), more=["", "", "sum"]
    ),
    "fused product": lambda n: contrib(n, "FusedMatMul", "x", n.w(5, 32), transB=1, alpha=0.5),
    "quantising product": lambda n: contrib(
        n, "DynamicQuantizeMatMul", "x", packed(n, 32, 5), 0.01, np.uint8(99)
    ),
    "4 bits": lambda n: contrib(
        n, "MatMulNBits", "x", packed(n, 5, 2, 8), n.w(10), packed(n, 5), K=32, N=5, bits=4, block_size=16
    ),
    "attention": lambda n: contrib(n, "Attention", "x", n.w(32, 24) / 4, n.w(24), MASK, num_heads=2),
    "heads with a cache": lambda n: contrib(
        n, "MultiHeadAttention", *"xxx", n.w(96), "", "", *n.w(2, 1, 2, 3, 16), more="kv", num_heads=2
    ),
    "causal heads": lambda n: contrib(
        n, "MultiHeadAttention", *"xxx", "", MASK, num_heads=2, unidirectional=1
    ),
    "grouped attention": grouped_attention,
    "rotary": lambda n: contrib(n, "RotaryEmbedding", "x", np.array([[3, 0, 1, 2]]), *n.w(2, 9, 8)),
    "causal with a mask": lambda n: n(
        "Attention", *"xxx", n.w(4, 4), is_causal=1, q_num_heads=2, kv_num_heads=2
    ),
    "uneven pads": lambda n: n("ConvTranspose", "x", n.w(4, 2, 3), strides=[2], pads=[0, 2]),
    "parameters by group": lambda n: n("GroupNormalization", "x", *n.w(2, 2), num_groups=2),
    "integer convolution": lambda n: n(
        "ConvInteger", n("QuantizeLinear", "x", 0.02), packed(n, 2, 4, 3), np.uint8(7)
    ),
    "quantised product": lambda n: n(
        "QLinearMatMul",
        *quantised(n),
        packed(n, 32, 5),
        n.w(5) / 999 + 0.002,
        packed(n, 5),
        0.03,
        np.uint8(90),
    ),
    "quantised convolution": lambda n: n(
        "QLinearConv",
        *quantised(n),
        packed(n, 2, 4, 3),
        0.003,
        np.uint8(120),
        0.03,
        np.uint8(90),
        np.int32([900, -70]),
    ),
    "scattered maximum": lambda n: n(
        "ScatterND", "x", [[0, 1], [0, -1], [0, 1]], n.w(3, 32), reduction="max"
    ),
    "scattered product": lambda n: n(
        "ScatterElements", "x", [[[1, 5, 1]]], n.w(1, 1, 3), axis=2, reduction="mul"
    ),
}
OPSETS = {"causal with a mask": 23, "parameters by group": 18}


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    settings = Settings(home=tmp_path_factory.mktemp("home"))
    return InProcess(install(snapshot_of("onnxruntime", settings), settings), {})


@pytest.mark.parametrize("form", FORMS)
def test_the_node_is_read_and_passes(net, runtime, form):
    FORMS[form](net)
    model = with_inputs(read_graph(net.save(SHAPE, opset=OPSETS.get(form, 20)), {}, None), {})
    steps = step_through(model, runtime).steps
    assert [(step.status, step.message) for step in steps] == [("pass", "")] * len(net.nodes)
