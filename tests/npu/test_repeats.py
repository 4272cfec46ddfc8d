"""Masked instructions with strides, against a slow model of UB that also knows which bytes are undefined."""

import random
from dataclasses import dataclass

import numpy as np
import pytest

import npu
from npu import MASKED, Compare, Indexing, Reduction, float16, float32, int32, uint8, uint16, uint32
from tests.npu.bench import run_to_the_end

SIZE = 16384
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@dataclass
class Place:
    dtype: npu.DType
    start: int
    repeat_stride: int
    block_stride: int

    def at(self, r, lane):
        block, within = divmod(lane * self.dtype.size, 32)
        return self.start + 32 * (r * self.repeat_stride + block * self.block_stride) + within

    def bytes(self, r, lanes):
        return {self.at(r, lane) + i for lane in lanes for i in range(self.dtype.size)}

    def tensor(self, ub):
        pitch = self.repeat_stride * self.dtype.per_block
        return ub[self.start :].view(self.dtype).strided(pitch, self.block_stride)


class Model:
    """Random contents and a random mask. An undefined element is None."""

    def __init__(self, rng, dtype, lanes):
        self.rng, self.lanes = rng, lanes
        numbers = np.random.default_rng(rng.getrandbits(32)).integers(-8, 9, SIZE // dtype.size)
        self.data = numbers.astype(dtype.numpy).view(np.uint8)
        self.defined = np.ones(SIZE, bool)
        for _ in range(rng.choice([0, 0, 30])):
            start = rng.randrange(0, SIZE, 4)
            self.defined[start : start + rng.choice([4, 12, 100, 600])] = False
        self.before = self.data.copy(), self.defined.copy()
        self.counts, self.repeats = rng.random() < 0.3, rng.randint(1, 4)
        if self.counts:
            self.mask = rng.randint(1, self.repeats * lanes)
            self.rows = [range(min(lanes, left)) for left in range(self.mask, 0, -lanes)]
        else:
            sparse = rng.getrandbits(lanes) & rng.getrandbits(lanes) & rng.getrandbits(lanes) | 1 << 9
            self.mask = rng.choice([-1, (1 << rng.randint(1, lanes)) - 1, rng.getrandbits(128) | 2, sparse])
            self.rows = [[lane for lane in range(lanes) if self.mask >> lane & 1]] * self.repeats

    def place(self, dtype, region, writes=False):
        blocks = self.lanes * dtype.size // 32
        block_stride = self.rng.choice([1, 1, 1, 2] + [0] * (not writes))
        repeat_stride = self.rng.choice([blocks * max(1, block_stride), 17] + [0, 1] * (not writes))
        return Place(dtype, 4096 * region + 32 * self.rng.choice([0, 0, 1, 4]), repeat_stride, block_stride)

    def read(self, dtype, at):
        part = slice(at, at + dtype.size)
        return self.data[part].view(dtype.numpy)[0] if self.defined[part].all() else None

    def write(self, dtype, at, value):
        self.defined[at : at + dtype.size] = value is not None
        self.data[at : at + dtype.size] = np.array([value or 0]).astype(dtype.numpy).view(np.uint8)

    def row(self, place, r):
        return {lane: self.read(place.dtype, place.at(r, lane)) for lane in self.rows[r]}

    def check(self, instruction, hazards=()):
        seen = []

        def kernel(x):
            ub, staged = npu.local(uint8, SIZE), npu.local(uint8, SIZE)
            npu.data_copy(staged, x, SIZE)
            npu.pipe_barrier()
            for start, words in enumerate(self.before[1][::4].reshape(-1, 64)):
                npu.set_mask(int.from_bytes(np.packbits(words, bitorder="little"), "little"))
                npu.copy(ub[256 * start :].view(int32), staged[256 * start :].view(int32), MASKED)
            npu.set_counter_mode(self.counts)
            npu.set_mask(self.mask)
            instruction(ub)
            seen.append(ub.peek())

        assert run_to_the_end(kernel, self.before[0])[0] == list(hazards)
        np.testing.assert_array_equal(~np.ma.getmaskarray(seen[0]), self.defined)
        if not hazards:
            np.testing.assert_array_equal(seen[0].data[self.defined], self.data[self.defined])


def overlap_is_illegal(model, dst, src):
    written = set()
    for r, lanes in enumerate(model.rows):
        read, own = src.bytes(r, lanes), dst.bytes(r, lanes)
        moves = any(src.at(r, lane) != dst.at(r, lane) for lane in range(max(lanes) + 1))
        if read & written or (src.dtype is dst.dtype and moves and read & own):
            return True
        written |= own
    return False


def lanewise(rng):
    result, source = rng.choice([(float32,) * 2, (float16,) * 2, (float32, float16), (float16, float32)])
    model = Model(rng, source, 256 // max(result.size, source.size))
    dst = model.place(result, 0, writes=True)
    sources = [model.place(source, rng.choice([0, 1, 1])), model.place(source, 2)][: 1 + (result is source)]
    illegal = overlap_is_illegal(model, dst, sources[0])
    for r, lanes in enumerate(model.rows):
        values = [model.row(x, r) for x in sources]
        for lane in lanes:
            parts = [row[lane] for row in values]
            model.write(result, dst.at(r, lane), None if None in parts else sum(parts[1:], parts[0]))
    instruction = npu.add if result is source else npu.cast
    model.check(
        lambda ub: instruction(dst.tensor(ub), *(x.tensor(ub) for x in sources), MASKED, model.repeats),
        ["operand-overlap"] * illegal,
    )


def compare_and_select(rng):
    dtype = rng.choice([float16, float32])
    model = Model(rng, dtype, 256 // dtype.size)
    dst, a, b = model.place(dtype, 0, writes=True), model.place(dtype, 1), model.place(dtype, 2)
    for r in range(len(model.rows)):
        for (lane, x), y in zip(model.row(a, r).items(), model.row(b, r).values(), strict=True):
            model.write(dtype, dst.at(r, lane), None if x is None else y if x > 0 else 5)

    def instructions(ub):
        bits = npu.local(uint8, 64)
        npu.compare(bits, a.tensor(ub), 0, Compare.GT, MASKED, model.repeats)
        npu.select(dst.tensor(ub), bits, b.tensor(ub), 5, MASKED, model.repeats)

    model.check(instructions)


def reduction(rng):
    dtype, how = rng.choice([float16, float32]), rng.choice(list(Reduction))
    model = Model(rng, dtype, 256 // dtype.size)
    src, form = model.place(dtype, 1), rng.choice(["rows", "all", "blocks", "pairs"])
    how = Reduction.SUM if form == "pairs" else how
    group = {"rows": model.lanes, "all": SIZE, "blocks": dtype.per_block, "pairs": 2}[form]
    groups = {}
    for r in range(len(model.rows)):
        for lane, x in model.row(src, r).items():
            groups.setdefault((r * model.lanes + lane) // group, {})[(r * model.lanes + lane) % group] = x
    indexed = how != Reduction.SUM and form in ("rows", "all")
    for number, members in groups.items():
        values = list(members.values())
        combine = {Reduction.SUM: sum, Reduction.MAX: max, Reduction.MIN: min}[how]
        value = None if None in values else combine(values)
        model.write(dtype, number * dtype.size, value)
        if indexed:
            model.write(
                uint16, 2048 + 2 * number, None if value is None else list(members)[values.index(value)]
            )

    def instruction(ub):
        operands, index = (ub.view(dtype), src.tensor(ub)), ub[2048:].view(uint16) if indexed else None
        if form == "all":
            npu.reduce_all(*operands, how, MASKED, model.repeats, index)
        elif form == "blocks":
            npu.reduce_blocks(*operands, how, MASKED, model.repeats)
        elif form == "pairs":
            npu.reduce_pairs(*operands, MASKED, model.repeats)
        elif indexed:
            (npu.reduce_max if how == Reduction.MAX else npu.reduce_min)(
                *operands, MASKED, model.repeats, index
            )
        else:
            npu.reduce_sum(*operands, MASKED, model.repeats)

    model.check(instruction)


def gather_by_bytes(rng):
    dtype = rng.choice([float16, float32])
    model = Model(rng, dtype, 256 // dtype.size)
    dst = model.place(dtype, 0, writes=True)
    offsets = [rng.randrange(0, 4096, dtype.size) for _ in range(model.repeats * model.lanes)]
    for r, lanes in enumerate(model.rows):
        for lane in lanes:
            model.write(dtype, dst.at(r, lane), model.read(dtype, 4096 + offsets[r * model.lanes + lane]))

    def instruction(ub):
        index = npu.local(uint32, len(offsets))
        for r, lanes in enumerate(model.rows):
            for lane in lanes:  # the others stay undefined, and must not be looked at
                index.set_value(r * model.lanes + lane, offsets[r * model.lanes + lane])
        npu.gather(dst.tensor(ub), ub[4096:].view(dtype), index, MASKED, model.repeats, Indexing.BYTES)

    model.check(instruction)


def broadcast(rng):
    dtype = rng.choice([float16, float32])
    model = Model(rng, dtype, 256 // dtype.size)
    dst = model.place(dtype, 0, writes=True)
    for r in range(model.repeats):
        for lane in range(model.lanes):
            value = model.read(dtype, 4096 + (8 * r + lane // dtype.per_block) * dtype.size)
            model.write(dtype, dst.at(r, lane), value)
    model.check(lambda ub: npu.brcb(dst.tensor(ub), ub[4096:].view(dtype), MASKED, model.repeats))


def gather_mask(rng):
    dtype = rng.choice([float16, float32])
    model = Model(rng, dtype, 256 // dtype.size)
    src, width, pattern = model.place(dtype, 1), rng.randint(1, model.lanes), rng.getrandbits(64)
    kept = [(r, lane) for r in range(model.repeats) for lane in range(width) if pattern >> lane % 64 & 1]
    for at, (r, lane) in enumerate(kept):
        model.write(dtype, at * dtype.size, model.read(dtype, src.at(r, lane)))
    model.write(npu.int64, 2048, len(kept))

    def instruction(ub):
        bits = npu.local(npu.uint64, 2)
        for word in range(2):
            bits.set_value(word, pattern)
        given = rng.choice([pattern, bits.view(uint8).strided(0)])
        npu.gather_mask(
            ub.view(dtype), src.tensor(ub), given, ub[2048:].view(npu.int64), width, model.repeats
        )

    model.check(instruction)


def transpose_blocks(rng):
    dtype = rng.choice([npu.int8, float16, float32])
    model, repeats = Model(rng, dtype, 64), rng.randint(1, 2)
    lanes, highs = min(16, dtype.per_block), [rng.random() < 0.5 for _ in range(2)]
    halves = [16 * high * (dtype.size == 1) for high in highs]
    sources = [4096 + 32 * rng.randrange(64) for _ in range(16)]
    targets = rng.sample(range(0, 512, 32), 16)
    for r in range(repeats):
        starts = [at + 32 * r + halves[0] for at in sources]
        columns = [model.read(dtype, at + column * dtype.size) for column in range(lanes) for at in starts]
        for i, value in enumerate(columns):
            model.write(dtype, targets[i // lanes] + 512 * r + halves[1] + i % lanes * dtype.size, value)

    def instruction(ub):
        dst = [ub[at:].strided(512).view(dtype) for at in targets]
        src = [ub[at:].strided(32).view(dtype) for at in sources]
        npu.transpose_blocks(dst, src, repeats, src_high=highs[0], dst_high=highs[1])

    model.check(instruction)


@pytest.mark.parametrize(
    ("trial", "times"),
    [
        (lanewise, 300),
        (compare_and_select, 60),
        (reduction, 200),
        (gather_by_bytes, 40),
        (broadcast, 20),
        (gather_mask, 40),
        (transpose_blocks, 40),
    ],
)
def test_values_and_undefined_bytes_agree_with_the_model(trial, times):
    for seed in range(times):
        trial(random.Random(seed))
