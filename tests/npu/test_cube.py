import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

import npu
from npu import Pipe, bfloat16, float16, float32, int8, int32
from tests.npu.bench import launch

RNG = np.random.default_rng(0)
M, K, N = 21, 45, 35


def load(x, position, rows, columns, transpose=False):
    staged, loaded = npu.local(x.dtype, 64 * 64, npu.A1), npu.local(x.dtype, 64 * 64, position)
    npu.data_copy_nd2nz(staged, x, rows, columns)
    npu.pipe_barrier()
    npu.load_data(loaded, staged, rows, columns, transpose)
    npu.pipe_barrier()
    return loaded


def whole_numbers(dtype, *shape):
    return RNG.integers(-5, 6, shape).astype(dtype.numpy)


@pytest.mark.parametrize("dtype", [float16, bfloat16, float32, int8], ids=str)
@pytest.mark.parametrize("transposed", [False, True])
def test_a_ragged_product_accumulates(dtype, transposed):
    wide = int32 if dtype is int8 else float32

    def kernel(a, b, y):
        left = load(a, npu.A2, *((K, M) if transposed else (M, K)), transposed)
        right = load(b, npu.B2, *((N, K) if transposed else (K, N)), transposed)
        c = npu.local(wide, 32 * 48, npu.CO1)
        npu.mmad(c, left, right, M, K, N)
        npu.pipe_barrier(Pipe.M)
        npu.mmad(c, left, right, M, K, N, accumulate=True)
        npu.pipe_barrier()
        npu.fixpipe(y, c, M, N)

    a, b = whole_numbers(dtype, M, K), whole_numbers(dtype, K, N)
    inputs = [a.T.copy(), b.T.copy()] if transposed else [a, b]
    (got,), _ = launch(kernel, inputs, [(wide, (M, N))], how="launch_cube")
    assert_array_equal(got, 2 * a.astype(float) @ b.astype(float))


def test_bias_dequantisation_and_relu():
    def kernel(a, b, bias, scale, y):
        staged, table = npu.local(int32, N, npu.C1), npu.local(int32, N, npu.C2)
        scales, c = npu.local(float32, N, npu.SCALE1), npu.local(int32, 32 * 48, npu.CO1)
        npu.data_copy_pad(staged, bias, N)
        npu.data_copy_pad(scales, scale, N)
        left, right = load(a, npu.A2, M, K), load(b, npu.B2, K, N)
        npu.load_bias(table, staged, N)
        npu.pipe_barrier()
        npu.mmad(c, left, right, M, K, N, bias=table)
        npu.pipe_barrier()
        npu.fixpipe(y, c, M, N, relu=True, scale=scales)

    a, b, bias = whole_numbers(int8, M, K), whole_numbers(int8, K, N), whole_numbers(int32, N)
    scale = whole_numbers(float32, N) / 4
    (got,), _ = launch(kernel, [a, b, bias, scale], [(float16, (M, N))], how="launch_cube")
    assert_array_equal(got, np.maximum((a.astype(int) @ b + bias) * scale, 0))


def test_convolution_from_nc1hwc0_to_nc1hwc0():
    window = npu.Window((7, 6), (3, 2), stride=(2, 1), dilation=(1, 2), padding=(1, 1), output_width=6)
    pixels, k = 4 * 6, 2 * 3 * 2 * 16

    def kernel(x, w, y):
        image, weights = npu.local(float16, 2 * 42 * 16, npu.A1), npu.local(float16, 32 * k, npu.B1)
        a, b = npu.local(float16, 32 * k, npu.A2), npu.local(float16, k * 32, npu.B2)
        c = npu.local(float32, 32 * 32, npu.CO1)
        npu.data_copy(image, x, 2 * 42 * 16)
        npu.data_copy(weights, w, 32 * k)
        npu.pipe_barrier()
        for start, depth in ((0, 80), (80, k - 80)):
            npu.load_im2col(a, image, window, pixels, depth, k_start=start)
            npu.load_data(b, weights[start * 32 :], 32, depth, transpose=True)
            npu.pipe_barrier()
            npu.mmad(c, a, b, pixels, depth, 32, accumulate=start > 0)
            npu.pipe_barrier()
        npu.fixpipe(y, c, pixels, 32, nz=True)

    x, w = whole_numbers(float16, 2, 7, 6, 16), whole_numbers(float16, 2, 3, 2, 32, 16)
    (got,), _ = launch(kernel, [x, w], [(float32, (2, 4, 6, 16))], how="launch_cube")
    windows = sliding_window_view(np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), (1, 2))[
        :, ::2, ..., ::2
    ]
    expected = np.einsum("ayxcij,aijnc->yxn", windows.astype("f"), w.astype("f"))
    assert_array_equal(got, expected.reshape(4, 6, 2, 16).transpose(2, 0, 1, 3))


def test_vector_cores_take_over_from_their_cube_core():
    def cube(a, b, between, _):
        c = npu.local(float32, 32 * 48, npu.CO1)
        npu.mmad(c, load(a, npu.A2, 2, K), load(b, npu.B2, K, N), 2, K, N)
        npu.pipe_barrier()
        npu.fixpipe(between, c, 2, N)
        npu.cross_core_set_flag(3, Pipe.FIX)

    def vector(_a, _b, between, y):
        tile, start = npu.local(float32, N), npu.get_block_idx() * N
        npu.cross_core_wait_flag(3)
        npu.data_copy_pad(tile, between[start:], N)
        npu.pipe_barrier()
        npu.absolute(tile, tile, N)
        npu.pipe_barrier()
        npu.data_copy_pad(y[start:], tile, N)

    a, b = whole_numbers(float32, 2, K), whole_numbers(float32, K, N)
    (_, got), _ = launch((cube, vector), [a, b], [(float32, (2, N))] * 2, how="launch_mixed")
    assert_array_equal(got, abs(a @ b))


def stored_in_a_loop(times):
    def kernel(a, b, y):
        c = npu.local(float32, 32 * 48, npu.CO1)
        npu.mmad(c, load(a, npu.A2, 32, K), load(b, npu.B2, K, N), 32, K, N)
        npu.pipe_barrier()
        npu.fixpipe(y, c.strided(32 * 16), 3, N, scale=2.0, loop=(times, 3 * N, 16 * 16))

    a, b = whole_numbers(float32, 32, K), whole_numbers(float32, K, N)
    (got,), _ = launch(kernel, [a, b], [(float32, (2, 3, N))], how="launch_cube")
    return got, 2 * (a @ b).reshape(2, 16, N)[:, :3]


def test_a_loop_of_fixpipe_steps_through_both_tensors():
    assert_array_equal(*stored_in_a_loop(2))


@pytest.mark.parametrize(("times", "kind"), [(1, "unwritten-output"), (3, "out-of-bounds")])
def test_each_turn_of_a_loop_of_fixpipe_is_checked(times, kind):
    with pytest.raises(npu.HazardError, match=kind):
        stored_in_a_loop(times)
