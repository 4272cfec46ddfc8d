"""The high-level functions, against numpy."""

import numpy as np
import pytest
from scipy import special

from tests.ascendc.compiled import on_tiles

random = np.random.default_rng(2)
X, Y, Z = random.normal(0, 2, (3, 8, 32)).astype(np.float32)
H = X.astype(np.float16)
LONG = random.normal(0, 2, 12000).astype(np.float16)  # more than one piece
UNIT = np.tanh(X / 4)
WHOLE = (X * 1000).astype(np.int16)
BYTES = random.integers(0, 3, (8, 32), np.uint8)
USED = X[:, :27]
BOTH = np.hstack([USED, Y[:, :27]])


def tanh_gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def standardised(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 0.01)


def sums_and_maxima(x):
    top = x.max(1)
    return np.hstack([np.exp(x - top[:, None]).sum(1).repeat(8), top.repeat(8)])


def joined(*parts):
    return np.hstack([part.ravel() for part in parts])


def layer_norm_gradients(x, dy, gamma):
    standard, grad = standardised(x), dy * gamma
    rest = grad - grad.mean(1, keepdims=True) - standard * (grad * standard).mean(1, keepdims=True)
    return joined(rest / np.sqrt(x.var(1, keepdims=True) + 0.01), (dy * standard).sum(0), dy.sum(0))


OF_ONE = {
    "Acos": (UNIT, np.arccos),
    "Acosh": (abs(X) + 1, np.arccosh),
    "Asin": (UNIT, np.arcsin),
    "Asinh": (X, np.arcsinh),
    "Atan": (X, np.arctan),
    "Atanh": (UNIT, np.arctanh),
    "Ceil": (X, np.ceil),
    "Cos": (X, np.cos),
    "Cosh": (X, np.cosh),
    "Erf": (X, special.erf),
    "Erfc": (X, special.erfc),
    "FasterGelu": (X, lambda x: x * special.expit(1.702 * x)),
    "FasterGeluV2": (
        X,
        lambda x: x * (np.sign(x) * (0.5 - 0.1444 * (np.minimum(abs(0.7071 * x), 1.769) - 1.769) ** 2) + 0.5),
    ),
    "Floor": (X, np.floor),
    "Frac": (X, lambda x: x - np.trunc(x)),
    "Gelu": (X, tanh_gelu),
    "Log": (abs(X), np.log),
    "Log10": (abs(X), np.log10),
    "Log2": (abs(X), np.log2),
    "Round": (X, np.rint),
    "Sigmoid": (X, special.expit),
    "Sign": (X, np.sign),
    "Silu": (X, lambda x: x * special.expit(x)),
    "Sin": (X, np.sin),
    "Sinh": (X, np.sinh),
    "Tan": (X, np.tan),
    "Tanh": (X, np.tanh),
    "Trunc": (X, np.trunc),
}
CASES = {f"of_{name}": ([x], function(x).astype(np.float32)) for name, (x, function) in OF_ONE.items()} | {
    "tanh_in_place": ([LONG], np.tanh(LONG)),
    "power_of_number": ([X], 2**X),
    "clamp_max": ([X], np.minimum(X, 0.5)),
    "swiglu": ([X, Y], X * Y * special.expit(1.5 * Y)),
    "exclusive_or": ([WHOLE, WHOLE[::-1]], WHOLE ^ WHOLE[::-1]),
    "softmax": ([X], joined(np.pad(special.softmax(USED, 1), [(0, 0), (0, 5)]), sums_and_maxima(USED))),
    "softmax_of_shaped_half": ([H], special.softmax(H.astype(float), 1).astype(np.float16)),
    "softmax_in_two_tiles": ([X, Y], sums_and_maxima(BOTH)),
    "softmax_gradient": ([X, Y], (X - (X * Y).sum(1, keepdims=True)) * Y),
    "rms_norm": (
        [H, H[0]],
        (H / np.sqrt((H.astype(float) ** 2).mean(1, keepdims=True) + 0.01) * H[0]).astype(np.float16),
    ),
    "layer_norm": ([X, Y[0], Z[0]], joined(standardised(X) * Y[0] + Z[0], X.mean(1), X.var(1))),
    "group_norm": (
        [X, Y[0], Z[0]],
        standardised(X.reshape(4, 64)).reshape(2, 8, 16) * Y[0, :8, None] + Z[0, :8, None],
    ),
    "softmax_again": ([X], special.softmax(X, 1)),
    "log_softmax": ([X], np.log10(special.softmax(X, 1))),
    "softmax_of_second_tile": ([X, Y], special.softmax(np.hstack([X, Y]), 1)[:, 32:]),
    "packed_maxima": ([H], H[:, :27].max(1).astype(np.float32)),
    "normalise_again": ([X, Y[0], Z[0]], joined(standardised(X) * Y[0] + Z[0], (X.var(1) + 0.01) ** -0.5)),
    "deep_norm": ([X, Y, Z], standardised(2 * X + Y) * Z[1] + Z[0]),
    "layer_norm_gradients": ([X, Y, Z[0]], layer_norm_gradients(X, Y, Z[0])),
    "welford": ([X], np.float32([X.mean(), *[0] * 7, X.var()])),
    "batch_norm": ([X, Y[0], Z[0]], joined((standardised(X.T) * Y[0, :8] + Z[0, :8]).T, X.mean(0), X.var(0))),
    "places_of_largest": ([X], np.argsort(-X)[:, :3].astype(np.int32)),
    "sums_down": ([H], H.astype(float).cumsum(0)[[*range(8), 7]].astype(np.float16)),
    "quantise_columns": ([H, H[0]], np.rint(H * H[0] + H[0]).astype(np.int8)),
    "restore_transposed": ([BYTES.view(np.int8), H[0, :8]], BYTES * H[0, :8, None]),
    "row_means": ([X], USED.mean(1)),
    "column_sums": ([X], X[:7].sum(0)),
    "row_maxima": ([H], H.max(1)),
    "row_products": ([X], X.prod(1)),
    "running_sums": ([X], X.cumsum(1)),
    "broadcast_row": ([X], np.tile(X[0, :16], 5)),
    "broadcast_column": ([X], X[0, :5].repeat(16)),
    "broadcast_unaligned": ([X], X[0, :5].repeat(13)),
    "pad": ([X], np.pad(X.ravel()[:104].reshape(8, 13), [(0, 0), (1, 2)], constant_values=9)),
    "unpad": ([X], X[:, :29]),
    "select_by_bytes": ([X, BYTES], np.where(BYTES, 5, X)),
    "dropout_by_bits": ([X, np.packbits(BYTES, bitorder="little")], np.where(BYTES, 2 * X, 0)),
    "smallest_three": ([X], np.pad(np.sort(USED)[:, :3], [(0, 0), (0, 5)])),
    "quantise": ([H], np.rint(H * 40 + 2).clip(-128, 127).astype(np.int8)),
    "dequantise": ([WHOLE.astype(np.int32), Y[0]], WHOLE * Y[0]),
    "restore": ([BYTES.view(np.int8), H[:2]], (BYTES + H[:2].repeat(4, 0)) * H[:2].repeat(4, 0)),
}


@pytest.mark.parametrize("name", CASES)
def test_a_function_gives_what_numpy_does_with_no_barrier_from_the_compiler(name):
    inputs, expected = CASES[name]
    tolerance = 2e-3 if expected.dtype == np.float16 else 1e-5
    result = on_tiles("functions", name, inputs, expected, auto_sync=False)
    np.testing.assert_allclose(result, expected, rtol=tolerance, atol=tolerance / 2)
