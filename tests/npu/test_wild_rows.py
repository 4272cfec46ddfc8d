"""Instructions with senseless operands end in a hazard or in a result, and never outside the engine's memory.

Run this file with NPU_ENGINE_DEBUG=1 after changing the engine: then any invalid load or store aborts.
"""

import random
from collections import Counter
from contextlib import suppress

import numpy as np

import npu
from npu import MASKED, Pipe, float16, float32, int32, uint8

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


def kinds_of_hazards(seed):
    rng = random.Random(seed)

    def kernel(*outside):
        tiles = [npu.local(float32, 256), npu.local(float32, 20_000), npu.local_at(195_584, float32, 256)]
        for tile in tiles[: rng.randint(0, 3)]:
            npu.duplicate(tile, 0, 256)
        for _ in range(6):
            issue_one(rng, tiles, list(outside))

    with suppress(npu.HazardError), npu.Device(keep_going=True) as device:
        x, y = device.upload(np.ones(301, "f")), device.empty(float32, 301)
        device.launch(kernel, 1, x, y)
        device.download(y, 301)
    return [hazard["kind"] for hazard in device.report()["hazards"]]


def test_wild_instructions_are_reported():
    found = Counter(kind for seed in range(3000) for kind in kinds_of_hazards(seed))
    assert min(found[kind] for kind in ("out-of-bounds", "illegal-instruction", "operand-overlap")) > 20
