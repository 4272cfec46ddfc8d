"""Fits the chip's uncertain costs, and tests the fit on operators that were left out of it.

A time is nearly linear in the costs, so each is changed once, and all fits use the slopes that this gives.
The errors that are shown come from the simulator again, with the costs that were found.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

import npu
from benchmarks.fidelity.calls import Group
from benchmarks.fidelity.errors import Timed, show_errors
from benchmarks.fidelity.libraries import SAME_KERNEL, Job, total_us

Floats = NDArray[np.float64]
# Only what has no published figure, or several. All are physical, and hold for every operator.
FITTED = (
    "launch",
    "code_fetch",
    "tiling_fetch",
    "tiling_line",
    "queue_operation",
    "scalar_access",
    "vector_startup",
    "unaligned_row",
    "unaligned_store",
    "memory_rate",
)
# Any good kernel for these only streams, so their rows count as if it were the measured one.
STREAMING = ("sigmoid", "maximum")
OTHER_KERNEL_WEIGHT = 0.2  # the errors of other vector kernels are mostly the kernels' differences
MOST_INSTRUCTIONS = 70_000  # of another kernel than the measured one: longer ones would slow the fit
STEP = 0.25
FURTHEST = 4  # times a cost, or a part of it: beyond that the slopes say nothing
SMALL_ERROR = 0.07  # larger ones count by their size, and not by its square


def _scaled(factors: Mapping[str, float]) -> dict[str, float]:
    """The costs that take so many times the cycles of the chip's own."""
    own = npu.load_chip().timing
    return {name: own[name] * (1 / by if name.endswith("rate") else by) for name, by in factors.items()}


def _times(jobs: Sequence[Job], timing: Mapping[str, float]) -> Floats:
    return np.array([total_us(job.profiles(timing)) for job in jobs])


def _is_worth_fitting(job: Job) -> bool:
    is_quick = job.own_profiles[0].report.count("instructions") <= MOST_INSTRUCTIONS
    return job.group == SAME_KERNEL or (job.group == Group.VECTOR and is_quick)


def _weight(job: Job) -> float:
    return 1.0 if job.group == SAME_KERNEL or job.row.operator in STREAMING else OTHER_KERNEL_WEIGHT


def show_fit(timed: Sequence[Job]) -> None:
    jobs = list(filter(_is_worth_fitting, timed))
    if len({job.row.operator for job in jobs}) < 2:
        raise SystemExit("--fit needs rows of at least two vector operators")
    own = np.array([total_us(job.own_profiles) for job in jobs])
    slopes = np.stack([(_times(jobs, _scaled({name: 1 + STEP})) - own) / STEP for name in FITTED], axis=1)
    measured = np.array([job.row.time_us for job in jobs])
    weights = np.array(list(map(_weight, jobs)))

    def fitted_to(kept: NDArray[np.bool_]) -> dict[str, float]:
        def errors(factors: Floats) -> Floats:
            times = np.maximum(own + slopes @ (factors - 1), own / FURTHEST)
            return np.asarray(weights * np.log(times / measured))[kept]

        bounds = (1 / FURTHEST, FURTHEST)
        found = least_squares(
            errors, np.ones(len(FITTED)), bounds=bounds, loss="soft_l1", f_scale=SMALL_ERROR
        )
        return _scaled(dict(zip(FITTED, map(float, found.x), strict=True)))

    operators = np.array([job.row.operator for job in jobs])
    folds = {operator: fitted_to(operators != operator) for operator in operators}
    print(f"\n{'':20}{'the chip':>10}{'fitted':>10}{'with an operator held out':>30}")
    for name, value in fitted_to(np.ones(len(jobs), bool)).items():
        values = [costs[name] for costs in folds.values()]
        spread = f"{min(values):.1f} to {max(values):.1f}"
        print(f"{name:20}{npu.load_chip().timing[name]:10.1f}{value:10.1f}{spread:>30}")
    print("\nWith each operator held out of the fit:")
    show_errors([Timed(job.row, job.group, *_times([job], folds[job.row.operator])) for job in jobs])
