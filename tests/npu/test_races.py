"""The race finder against a slow one that builds the whole happens-before graph, on random programs."""

import random
from contextlib import suppress
from dataclasses import dataclass, field

import pytest

import npu
from npu import Atomic, Pipe, float32

PIPES = (Pipe.S, Pipe.V, Pipe.MTE2, Pipe.MTE3)
SIZE = 256  # elements in each buffer


@dataclass
class Step:
    core: int
    run: object
    pipe: Pipe = Pipe.S
    accesses: list = field(default_factory=list)  # (buffer, set of elements, "read" | "write" | "atomic")
    after: set = field(default_factory=set)  # all steps that are complete before this one starts


class Program:
    """Random steps, each with the set of steps that are known to precede it."""

    def __init__(self, rng):
        self.rng, self.steps, self.cores = rng, [], rng.choice([1, 1, 2, 3])
        self.known = {(core, pipe): set() for core in range(self.cores) for pipe in PIPES}
        self.raised = {}
        self.slots = {core: ["free", set()] for core in range(self.cores)}
        care = rng.random()
        for phase in range(rng.randint(1, 3)):
            if phase:
                self.meet()
            for core in range(self.cores):
                for _ in range(rng.randint(1, 14)):
                    rng.choice(
                        [self.flag, self.flag, self.barrier, self.queue]
                        if rng.random() < care
                        else [self.work]
                    )(core)

    def finished(self, core, pipes):
        """What is complete once these pipes have drained."""
        own = {i for i, step in enumerate(self.steps) if step.core == core and step.pipe in pipes}
        return own.union(*(self.known[core, pipe] for pipe in pipes))

    def learn(self, core, pipe, steps):
        for held in PIPES if pipe in (Pipe.S, Pipe.ALL) else [pipe]:
            self.known[core, held] |= steps

    def meet(self):
        everything = set(range(len(self.steps)))
        for core in range(self.cores):
            self.learn(core, Pipe.ALL, everything)
            self.steps.append(Step(core, lambda _: npu.sync_all()))

    def flag(self, core):
        pending = [key for key in self.raised if key[0] == core]
        key = self.rng.choice(pending) if pending and self.rng.random() < 0.7 else None
        _, source, target = key = key or (core, *self.rng.sample(PIPES, 2))
        if key in self.raised:
            self.learn(core, target, self.raised.pop(key))
            self.steps.append(Step(core, lambda _: npu.wait_flag(source, target)))
        else:
            self.raised[key] = self.finished(core, [source])
            self.steps.append(Step(core, lambda _: npu.set_flag(source, target)))

    def barrier(self, core):
        pipe = self.rng.choice([*PIPES[1:], Pipe.ALL])
        self.learn(core, pipe, self.finished(core, PIPES if pipe == Pipe.ALL else [pipe]))
        self.steps.append(Step(core, lambda _: npu.pipe_barrier(pipe)))

    def queue(self, core):
        """The next step of a one-slot queue's round, which orders the pipes whatever they touch."""
        slot = self.slots[core]
        following, pipe, signals, run = {
            "free": ("held", Pipe.MTE2, False, lambda t: t.update(slot=t["queue"].alloc_tensor())),
            "held": ("queued", Pipe.MTE2, True, lambda t: t["queue"].enque(t["slot"])),
            "queued": ("taken", Pipe.V, False, lambda t: t["queue"].deque()),
            "taken": ("free", Pipe.V, True, lambda t: t["queue"].free_tensor(t["slot"])),
        }[slot[0]]
        if not signals:
            self.learn(core, pipe, slot[1])
        slot[:] = following, self.finished(core, [pipe])
        self.steps.append(Step(core, run))

    def place(self, name, width, rows):
        grain = 1 if name == "gm" else 8
        pitch = -(-width // grain) * grain + grain * self.rng.choice([0, 1, 2, 5])
        start = self.rng.randrange(0, SIZE - (rows - 1) * pitch - -(-width // grain) * grain + 1, grain)
        return (lambda t: t[name][start:].strided(pitch)), start, pitch

    def work(self, core):
        width, rows, name = self.rng.randint(1, 20), self.rng.randint(1, 4), self.rng.choice("ab")
        kind = self.rng.choice(["load", "store", "atomic", "vector"])
        other = {"a": "b", "b": "a"}[name] if kind == "vector" else "gm"
        (near, *here), (far, *there) = self.place(name, width, rows), self.place(other, width, rows)

        def elements(start, pitch, length=width):
            return {start + row * pitch + i for row in range(rows) for i in range(length)}

        def run(t):
            if kind == "vector":
                npu.exp(far(t), near(t), width, rows)
            elif kind == "load":
                npu.data_copy_pad(near(t), far(t), width, rows)
            else:
                npu.set_atomic(Atomic.ADD if kind == "atomic" else Atomic.NONE)
                npu.data_copy_pad(far(t), near(t), width, rows)
                npu.set_atomic(Atomic.NONE)

        local, remote = (core, name), other if other == "gm" else (core, other)
        if kind == "load":
            accesses = [
                (local, elements(*here, float32.align(width)), "write"),
                (remote, elements(*there), "read"),
            ]
        else:
            how = "atomic" if kind == "atomic" else "write"
            accesses = [(local, elements(*here), "read"), (remote, elements(*there), how)]
        pipe = {"load": Pipe.MTE2, "vector": Pipe.V}.get(kind, Pipe.MTE3)
        self.steps.append(Step(core, run, pipe, accesses, set(self.known[core, pipe])))

    def races(self, left_out=()):
        """The steps that race with an earlier one."""
        return [
            j
            for j, later in enumerate(self.steps)
            for i, earlier in enumerate(self.steps[:j])
            if i not in later.after
            and not (earlier.core == later.core and earlier.pipe == later.pipe == Pipe.V)
            if i not in left_out and j not in left_out
            for buffer, elements, how in later.accesses
            for other_buffer, others, other_how in earlier.accesses
            if buffer == other_buffer and elements & others and (how != other_how or how == "write")
        ]

    def simulate(self, left_out):
        """Whether the simulator finds a race when these steps are left out."""

        def prepare(gm):
            tile = npu.local(float32, SIZE)
            npu.duplicate(tile, 0, SIZE)
            npu.pipe_barrier()
            npu.data_copy(gm, tile, SIZE)

        def kernel(gm):
            core = npu.get_block_idx()
            tensors = {name: npu.local(float32, SIZE) for name in "ab"}
            for tile in tensors.values():
                npu.duplicate(tile, 0, SIZE)
            npu.pipe_barrier()
            tensors |= {"gm": gm, "queue": npu.TQue(npu.VECIN, float32, 8, 1)}
            for number, step in enumerate(self.steps):
                if step.core == core and number not in left_out:
                    step.run(tensors)
            for _, source, target in (key for key in self.raised if key[0] == core):
                npu.wait_flag(source, target)
            if self.slots[core][0] == "queued":
                tensors["queue"].deque()

        try:
            with npu.Device() as device:
                gm = device.empty(float32, SIZE)
                device.launch(prepare, 1, gm)
                device.launch(kernel, self.cores, gm)
        except npu.HazardError as error:
            assert error.hazard.kind.startswith("race"), error
            return True
        return False


@pytest.mark.parametrize("seed", range(4))
def test_no_race_is_missed_and_none_is_invented(seed):
    rng, found = random.Random(seed), 0
    for _ in range(300):
        program = Program(rng)
        racing = set(program.races())
        assert not program.simulate(left_out=racing)
        for step in racing:  # put back alone, it races again unless its partners are left out too
            expected = bool(program.races(racing - {step}))
            assert program.simulate(racing - {step}) == expected
            found += expected
    assert found > 300


@pytest.mark.parametrize("clash", [0, 1, 1023, 1024, 39_999, None])
def test_one_clash_among_many_stores_is_found(clash):
    def fill(y):
        tile = npu.local(float32, 8)
        npu.duplicate(tile, 0, 8)
        npu.pipe_barrier()
        npu.data_copy_pad(y, tile, 2, loop=(40_000, 2, 0))

    def store(y):
        tile = npu.local(float32, 8)
        npu.duplicate(tile, 1, 8)
        npu.pipe_barrier()
        npu.data_copy_pad(y, tile, 1, loop=(40_000, 2, 0))
        npu.data_copy_pad(y[1 if clash is None else 2 * clash :], tile, 1)

    with suppress(npu.HazardError), npu.Device() as device:
        y = device.empty(float32, 80_000)
        device.launch(fill, 1, y)
        device.launch(store, 1, y)
    assert [hazard["kind"] for hazard in device.report()["hazards"]] == ["race-waw"] * (clash is not None)


@pytest.mark.parametrize(("second", "kinds"), [([1, 7, 3], []), ([1, 4, 3], ["race-waw"])])
def test_indexed_stores_race_only_on_a_shared_row(second, kinds):
    def kernel(y):
        tile, index = npu.local(float32, 24), npu.local(npu.int32, 3)
        npu.duplicate(tile, 0, 24)
        for at, row in enumerate(second if npu.get_block_idx() else [8, 0, 4]):
            index.set_value(at, row)
        npu.pipe_barrier()
        npu.data_copy_indexed(y, tile, index, 1, 3)

    with suppress(npu.HazardError), npu.Device() as device:
        device.launch(kernel, 2, device.empty(float32, 9))
    assert [hazard["kind"] for hazard in device.report()["hazards"]] == kinds
