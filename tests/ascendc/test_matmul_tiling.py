"""The host's matmul tiling, from a source that has its host code beside its kernel."""

from functools import cache
from itertools import product

import numpy as np
import pytest

import npu
from ascendc import direct
from tests.ascendc.compiled import KERNELS
from tests.ascendc.test_matmul import FIELDS, numbers

CHIP = npu.load_chip()
SIZES = {0: 4, 1: 2, 2: 1}  # by the code of a type: float, half, int8


@cache
def function(name):
    return direct.load(KERNELS / "matmul_tiling.cpp", name)


def tiling_for(m, n, k, cores=24, code=1, splits_k=False, base=(-1, -1), single=(-1, -1)):
    """Its fields by name, or None if it is refused."""
    asked = np.array([m, n, k, cores, code, splits_k, *base, *single], np.int32).tobytes()
    [words] = function("report_tiling")(asked, direct.Output(np.int32, [len(FIELDS)]))
    return dict(zip(FIELDS, words.tolist(), strict=True)) if words.any() else None


@pytest.mark.parametrize("code", SIZES)
def test_tilings_meet_the_documented_constraints(code):
    sides = (1, 17, 128, 1000, 4096, 70001)
    for m, n, k, cores in product(sides, sides, (1, 50, 8192), (1, 48)):
        t, size = tiling_for(m, n, k, cores, code), SIZES[code]
        assert t["usedCoreNum"] == -(-m // t["singleCoreM"]) * -(-n // t["singleCoreN"]) <= cores
        assert t["singleCoreM"] <= m and t["singleCoreN"] <= n and t["singleCoreK"] == k
        assert not (t["baseM"] % 16 or t["baseN"] % max(16, 32 // size) or t["baseK"] % max(16, 32 // size))
        assert t["baseM"] * t["baseK"] * size * t["dbL0A"] <= CHIP.l0a
        assert t["baseN"] * t["baseK"] * size * t["dbL0B"] <= CHIP.l0b
        assert t["baseM"] * t["baseN"] * 4 * t["dbL0C"] <= CHIP.l0c and t["baseN"] * 4 <= CHIP.bt
        assert t["depthA1"] / t["stepKa"] in (1, 2) and t["depthB1"] / t["stepKb"] in (1, 2)
        assert (t["baseM"] * t["depthA1"] + t["baseN"] * t["depthB1"]) * t["baseK"] * size + 4 * t[
            "baseN"
        ] <= CHIP.l1


@pytest.mark.parametrize(
    ("m", "n", "cores"), [(1024, 640, 2), (1024, 640, 48), (512, 1024, 24), (4096, 4096, 40)]
)
def test_round_shapes_get_no_tails(m, n, cores):
    for base in ((-1, -1), (128, 128)):
        t = tiling_for(m, n, 256, cores, base=base)
        assert t["usedCoreNum"] * 3 > min(cores, m * n // 128**2)
        assert not (m % t["singleCoreM"] or n % t["singleCoreN"])
        assert not (t["singleCoreM"] % t["baseM"] or t["singleCoreN"] % t["baseN"])


def test_what_the_host_code_fixes_is_kept_or_refused():
    t = tiling_for(1000, 1000, 64, base=(32, 48), single=(250, 500))
    assert [t[name] for name in ("baseM", "baseN", "singleCoreM", "usedCoreNum")] == [32, 48, 250, 8]
    assert tiling_for(16, 16, 8192, splits_k=True)["singleCoreK"] < 8192
    assert tiling_for(12, 100, 64, base=(32, 16)) is None
    assert tiling_for(1000, 1000, 64, 1, base=(256, 256)) is None
    assert tiling_for(0, 16, 16) is None


def test_a_host_function_tiles_and_launches_a_product():
    a, b = numbers(np.float16, 300, 90), numbers(np.float16, 90, 200)
    [c] = function("multiply")(a, b, direct.Output(np.float32, [300, 200]), 300, 200, 90)
    assert np.array_equal(c, a.astype(np.float32) @ b.astype(np.float32))
