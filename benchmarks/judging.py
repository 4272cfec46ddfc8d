"""CPU time of the farm's side of a case: generating it, its inputs, the reference, the bound, the verdict.

python benchmarks/judging.py [OPERATOR...]
"""

import sys
import time
import tracemalloc
from collections.abc import Iterable

import numpy as np

import cases
from cases import Case, Generation, Tensor

CORE = "sigmoid relu silu gelu add mul softmax sum amax layer_norm rms_norm matmul"
SMALL_CASES, LARGE_SIZE = 2000, 4_000_037


def right_outputs(case: Case) -> list[np.ndarray]:
    targets = cases.expect(case, cases.make_inputs(case)).targets
    with np.errstate(all="ignore"):
        return [target.value.astype(target.dtype).reshape(target.shape) for target in targets]


def seconds_to_judge(every: Iterable[Case], answers: list[list[np.ndarray]]) -> float:
    start = time.process_time()
    for case, outputs in zip(every, answers, strict=True):
        _ = case.key, case.cell
        cases.expect(case, cases.make_inputs(case)).judge(outputs)
    return time.process_time() - start


def per_case(op: str, max_elements: int | None) -> str:
    generation = Generation(op, seed=77, count=SMALL_CASES, max_elements=max_elements)
    answers = [right_outputs(case) for case in generation.cases()]
    return f"{seconds_to_judge(generation.cases(), answers) / SMALL_CASES * 1e6:5.0f} us"


def per_element(op: str, dtype: str) -> str:
    inputs = (Tensor(dtype, (LARGE_SIZE,), range=(-5, 5)),) * len(cases.specs()[op].inputs)
    case = Case(op, inputs)
    if case.inferred[1]:
        return ""
    outputs = right_outputs(case)
    nanoseconds = seconds_to_judge([case], [outputs]) / LARGE_SIZE * 1e9
    tracemalloc.start()
    seconds_to_judge([case], [outputs])
    peak = tracemalloc.get_traced_memory()[1] / (outputs[0].nbytes * (len(inputs) + 1))
    tracemalloc.stop()
    return f"{dtype} {nanoseconds:4.1f} ns an element, {peak:.1f}x memory"


for name in cases.select_ops(sys.argv[1:] or CORE.split()):
    large = [per_element(name, dtype) for dtype in ("float16", "float32") if cases.specs()[name].pointwise]
    print(f"{name:12} small {per_case(name, 4096)}", f"any size {per_case(name, None)}", *large, sep="   ")
