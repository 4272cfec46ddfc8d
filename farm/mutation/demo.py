"""A short history of opsnn with faults seeded into copies of its kernels, for a first look at the farm."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import cases
from farm.libraries.built_in import OPSNN
from farm.libraries.naming import snapshot_of
from farm.mutation.mutants import seeded
from farm.runs import planning
from farm.runs.request import Selection
from farm.store import versions
from farm.store.database import Store
from farm.store.tables import Run

# A library of its own, so that the demo stays out of the real one's history.
LIBRARY = "opsnn-demo"

TAIL = ("tail not reduced", "opsnn/rowwise/values.py:_SUM")
_RACE = ("missing deque", "opsnn/cube/pipeline.py:add")
_PRECISION = ("reciprocal for div", "opsnn/elementwise/value.py:__truediv__")
_CORES = ("too few cores", "opsnn/elementwise/tiling.py:_launch_flat")
_ALPHA = ("attribute ignored", "opsnn/ops/arithmetic.py:add")
_BUFFERING = ("double buffering lost", "opsnn/elementwise/kernel.py:elementwise_kernel")


class _Release(NamedTuple):
    story: str
    faults: Sequence[tuple[str, str]]
    # The operators that are tested from this version on.
    added_ops: Sequence[str] = ()


_HISTORY = [
    _Release("no faults", [], ["sigmoid", "relu", "add", "sum"]),
    _Release("a wrong tail", [TAIL], ["softmax"]),
    _Release("a race and idle cores as well", [TAIL, _RACE, _CORES], ["matmul"]),
    _Release("the tail and the cores are fixed", [_RACE], ["amax", "mul"]),
    _Release(
        "the race is fixed, but alpha, precision and double buffering are lost",
        [_ALPHA, _PRECISION, _BUFFERING],
        ["gelu"],
    ),
]

_PROJECT = """
[scope]
ops = ["sigmoid", "relu", "gelu", "add", "mul", "sum", "amax", "softmax", "matmul"]
dtypes = ["float16", "bfloat16", "float32"]
"""

_SUITE = b"""
name: demo
generate:
  - ops: [sigmoid, relu, gelu, add, mul, sum, amax, softmax, matmul]
    dtypes: [float16, bfloat16, float32]
    cases: 120
    max_elements: 100000
cases:
  - {op: relu, inputs: [{dtype: float16, shape: [2048, 2048]}]}
  - {op: add, inputs: [{dtype: float32, shape: [1024, 2048]}, {dtype: float32, shape: [1024, 2048]}]}
"""


def submit_each(store: Store) -> Iterator[tuple[str, Run]]:
    """Each version's story and its run against the one before. Work a run before asking for the next."""
    sound = snapshot_of(OPSNN, store.settings)
    suite = cases.parse_suite(_SUITE, "demo.yaml")
    ops: list[str] = []
    previous = None
    for minor, (story, faults, added_ops) in enumerate(_HISTORY):
        ops = [*ops, *added_ops]
        files = dict(sound.files)
        for fault, place in faults:
            files = seeded(files, fault, place)
        number = f"1.{minor}"
        snapshot = replace(
            sound,
            library=LIBRARY,
            label=f"demo-{number}",
            number=number,
            files=files,
            origin="",
            project_text=_PROJECT,
        )
        version = versions.register(store, snapshot)
        yield story, planning.submit(store, Selection([suite], ops), version, previous, local=True)
        previous = version
