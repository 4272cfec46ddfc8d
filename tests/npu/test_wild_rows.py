"""Instructions with senseless operands end in a hazard or in a result, and never outside the engine's memory.

Run this file with NPU_ENGINE_DEBUG=1 after changing the engine: then any invalid load or store aborts.
"""

import random
from collections import Counter
from contextlib import suppress

import numpy as np

import npu
from npu import MASKED, Pipe, float16, float32, int32, uint8
from npu.isa import BITS_OPERAND, Op
from npu.log import issue, pack_cell, pack_outlet, pack_unfolding

DTYPES = [float32] * 6 + [float16] * 2 + [int32, uint8, npu.int8, npu.int64, npu.uint16]


def issue_one(rng, tiles, outside):
    dtype = rng.choice(DTYPES)

    def count():
        return rng.choice([1, 2, 8, 33, 64, 200] * 3 + [0, -1, 5000, 70_000, 1 << 31])

    def place(tensors, kind=None):
        x = rng.choice(tensors).view(uint8)[32 * rng.choice([0] * 9 + [1, 30, 31, 6000, -1, 1 << 40]) :]
        x = x.view(kind or dtype)
        if rng.random() < 0.3:
            pitch = rng.choice([0, 1, 8, 9, -1, 5000, 1 << 33, 1 << 55]) * x.dtype.per_block
            x = x.strided(pitch, rng.choice([0, 1, 1, 2, -1, 900, 1 << 58]))
        return x

    def t(kind=None):
        return place(tiles, kind)

    width, rows = rng.choice([count(), MASKED]), count()
    rng.choice(
        [
            lambda: npu.set_mask(rng.choice([rng.getrandbits(128), count(), 1 << 100])),
            lambda: npu.set_counter_mode(rng.random() < 0.5),
            lambda: npu.add(t(), t(), t(), width, rows),
            lambda: npu.bitwise_and(t(int32), t(int32), t(int32), width, rows),
            lambda: npu.cast(t(rng.choice(DTYPES)), t(), width, rows),
            lambda: npu.cast_int4(t(npu.int8), t(float16), width, rows),
            lambda: npu.cast_int4(t(float16), t(npu.int8), width, rows),
            lambda: npu.duplicate(t(), rng.choice([0, 4, -4, 100]), width, rows),
            lambda: npu.arange(t(), 0, width),
            lambda: npu.compare(t(uint8), t(), t(), npu.Compare.LT, width, rows),
            lambda: npu.select(t(), t(uint8), t(), 0, width, rows),
            lambda: npu.reduce_max(t(), t(), width, rows, t(int32)),
            lambda: npu.reduce_all(t(), t(), npu.Reduction.MIN, width, rows, t(int32)),
            lambda: npu.reduce_blocks(t(), t(), npu.Reduction.SUM, width, rows),
            lambda: npu.reduce_pairs(t(), t(), width, rows),
            lambda: npu.brcb(t(), t(), width, rows),
            lambda: npu.gather(t(), t(), t(int32), width, rows, rng.choice(list(npu.Indexing))),
            lambda: npu.scatter(t(), t(), t(int32), width, rows),
            lambda: npu.gather_mask(t(), t(), rng.choice([t(uint8), -1]), t(npu.int64), width, rows),
            lambda: npu.transpose(t(), t(), width, rows),
            lambda: npu.transpose_blocks([t()] * 16, [t()] * 16, rows),
            lambda: npu.sort(t(), t(int32), t(), width, rows),
            lambda: npu.sort32(t(), t(), t(int32), rows),
            lambda: npu.merge_sort(t(), [(t(), count()), (t(), count())], rows, t(npu.uint16)),
            lambda: npu.data_copy_pad(t(), place(outside), width, rows, left=rng.choice([0, 3])),
            lambda: npu.data_copy_pad(place(outside), t(), width, rows),
            lambda: npu.data_copy_indexed(place(outside), t(), t(int32), width, rows),
            lambda: npu.data_copy_indexed(t(), place(outside), t(int32), width, rows),
            lambda: npu.set_atomic(rng.choice(list(npu.Atomic))),
            lambda: place(tiles + outside).get_values(count()),
            lambda: place(tiles + outside).set_value(0, 1),
            lambda: npu.set_flag(rng.choice(list(Pipe)), rng.choice(list(Pipe)), count()),
        ]
    )()


def issue_on_cube(rng, tiles, outside):
    """Rows as compiled kernels pack them, which have fields that the Python functions leave alone."""
    dtype = rng.choice([float16, float16, float32, npu.int8])
    sums = int32 if dtype is npu.int8 else float32

    def count():
        return rng.choice([1, 2, 16, 21, 32, 48] * 6 + [0, -1, 4000, 70_000])

    def small(number):
        return [rng.choice([0, 1, 1, 2, 3] * 8 + [-1, 300]) for _ in range(number)]

    def at(position, kind=dtype):
        x = rng.choice(outside) if position is None else tiles[position]
        x = x.view(uint8)[1024 * rng.choice([0] * 20 + [1, 63, 127, -1]) :].view(kind)
        pitch = rng.choice([0, 1, 2, -1, 5000]) * 1024 // kind.size
        return (x.strided(pitch, *small(1)) if rng.random() < 0.3 else x).cell

    def l0():
        return at(rng.choice([npu.A2, npu.B2]))

    window = pack_unfolding(
        count(), count(), *small(9), count(), 32 * rng.randrange(3), 4 * count(), *small(6)
    )
    product = pack_cell(count(), *small(2), rng.randrange(3), rng.choice([0, 0, 1, 2]))
    outlet = pack_outlet(
        *small(1), count(), 64 * count(), 1, rng.choice([0, 8, 16, 32]), rng.choice([0, 0, 3])
    )
    target, scales = rng.choice([None, npu.A1]), rng.choice([b"", at(npu.A1, npu.uint64)])
    op, cells, mode = rng.choice(
        [
            (Op.ND2NZ, at(npu.A1) + at(None), 0),
            (Op.FILL, at(rng.choice([npu.A1, npu.A2])) + pack_cell(BITS_OPERAND, dtype.code, 7, 0, 0), 0),
            (
                Op.LOAD_FRACTALS,
                l0() + at(target) + pack_cell(512 * count(), 0, 0, 0, 0),
                rng.choice([0, 4, 8, 16, 32]),
            ),
            (Op.LOAD_DATA, l0() + at(npu.A1), rng.randrange(2)),
            (Op.IM2COL, l0() + at(npu.A1) + window, rng.randrange(2)),
            (Op.LOAD_TABLE, at(npu.C2, sums) + at(npu.A1), 0),
            (
                Op.MMAD,
                at(npu.CO1, sums) + at(npu.A2) + at(npu.B2) + product + at(npu.C2, sums),
                rng.randrange(2),
            ),
            (
                Op.FIXPIPE,
                at(target, rng.choice([float16, npu.int8, sums])) + at(npu.CO1, sums) + outlet + scales,
                0,
            ),
        ]
    )
    issue(op, cells, count(), count(), mode, 1.0)


def kinds_of_hazards(seed, on_cube=False):
    rng = random.Random(seed)

    def kernel(*outside):
        tiles = [npu.local(float32, 256), npu.local(float32, 20_000), npu.local_at(195_584, float32, 256)]
        for tile in tiles[: rng.randint(0, 3)]:
            npu.duplicate(tile, 0, 256)
        for _ in range(6):
            issue_one(rng, tiles, list(outside))

    def cube_kernel(*outside):
        sizes = {npu.A1: 20_000, npu.A2: 16_384, npu.B2: 8192, npu.C2: 256, npu.CO1: 32_768}
        tiles = {position: npu.local(float32, size, position) for position, size in sizes.items()}
        for _ in range(6):
            issue_on_cube(rng, tiles, list(outside))

    with suppress(npu.HazardError), npu.Device(keep_going=True) as device:
        x, y = device.upload(np.ones(301, "f")), device.empty(float32, 301)
        device.launch_cube(cube_kernel, 1, x, y) if on_cube else device.launch(kernel, 1, x, y)
        device.download(y, 301)
    return [hazard["kind"] for hazard in device.report()["hazards"]]


def test_wild_instructions_are_reported():
    found = Counter(kind for seed in range(3000) for kind in kinds_of_hazards(seed))
    assert min(found[kind] for kind in ("out-of-bounds", "illegal-instruction", "operand-overlap")) > 20


def test_wild_instructions_of_the_cube_are_reported():
    found = Counter(kind for seed in range(2000) for kind in kinds_of_hazards(seed, on_cube=True))
    assert min(found[kind] for kind in ("out-of-bounds", "illegal-instruction", "deadlock")) > 20
