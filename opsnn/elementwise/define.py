"""Running formulas over tensors, and making operators of them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from npu import DType, bool_, int32, int64
from opsnn.checks import broadcast
from opsnn.context import Context
from opsnn.dtypes import FLOATS, promoted
from opsnn.elementwise.conversions import Wanted
from opsnn.elementwise.program import Formula, compile_formula
from opsnn.elementwise.tiling import Task, launch
from opsnn.elementwise.wide import on_words
from opsnn.rearrange import from_words
from opsnn.registry import F, register
from opsnn.tensor import Tensor, words_of


class Job(NamedTuple):
    """A formula over inputs that broadcast together. See `compile_formula` for `operands`."""

    formula: Formula
    inputs: Sequence[Tensor | None]
    output_dtypes: Sequence[DType]
    attrs: Mapping[str, Any] | None = None
    operands: Wanted | None = None


def run_jobs(ctx: Context, jobs: Sequence[Job]) -> list[list[Tensor]]:
    """Each job's outputs. Jobs with the same dtypes share a launch, which is what foreach is for."""
    launches: defaultdict[tuple[object, ...], list[Task]] = defaultdict(list)
    results = []
    for job in jobs:
        outputs, task = _prepare(ctx, job)
        results.append(outputs)
        if task:
            launches[len(task.inputs), *[x.dtype for x in (*task.inputs, *outputs)]].append(task)
    for tasks in launches.values():
        launch(ctx, tasks)
    return results


def _prepare(ctx: Context, job: Job) -> tuple[list[Tensor], Task | None]:
    """The job's outputs, and the task that is to fill them, unless nothing is left to do."""
    formula, given, output_dtypes, attrs, operands = job
    inputs = list(filter(None, given))
    shape = inputs[0].shape if len(inputs) == 1 else broadcast(*[x.shape for x in inputs])
    dtypes = [x.dtype if x else None for x in given]
    ctx.require_arithmetic(*filter(None, dtypes), *output_dtypes)
    if operands is int64 or (operands is None and int64 in dtypes):
        return _run_on_words(ctx, job, operands is int64), None
    program = compile_formula(formula, dtypes, output_dtypes, attrs, operands)
    outputs = [ctx.empty(dtype, shape) for dtype in output_dtypes]
    return outputs, Task(program, outputs, inputs) if outputs[0].size else None


def _run_on_words(ctx: Context, job: Job, promotes: bool) -> list[Tensor]:
    """Launches before and after the formula's take each int64 apart, and put the results together."""
    is_wide = tuple(x is not None and x.dtype is int64 for x in job.inputs)
    inputs = [word for x in job.inputs for word in (words_of(x) if x and x.dtype is int64 else [x])]
    dtypes = [word for dtype in job.output_dtypes for word in ([int32] * 2 if dtype is int64 else [dtype])]
    formula = on_words(job.formula, is_wide, tuple(job.output_dtypes), promotes)
    words = iter(run_job(ctx, formula, inputs, dtypes, job.attrs))
    return [
        from_words(ctx, high=next(words), low=next(words)) if y is int64 else next(words)
        for y in job.output_dtypes
    ]


def run_job(
    ctx: Context,
    formula: Formula,
    inputs: Sequence[Tensor | None],
    output_dtypes: Sequence[DType],
    attrs: Mapping[str, Any] | None = None,
    operands: Wanted | None = None,
) -> list[Tensor]:
    """The outputs of one `Job`."""
    outputs, task = _prepare(ctx, Job(formula, inputs, output_dtypes, attrs, operands))
    if task:
        launch(ctx, [task])
    return outputs


def map_elements(
    ctx: Context, formula: Formula, inputs: Sequence[Tensor | None], dtype: DType, **attrs: Any
) -> Tensor:
    """One formula with one output, as a step of another operator. Inputs keep their own working types."""
    return run_job(ctx, formula, inputs, [dtype], attrs)[0]


def elementwise(
    name: str = "",
    *,
    takes: Collection[DType] = FLOATS,
    result: Callable[..., DType | Sequence[DType]] = promoted,
    promotes: bool = True,
) -> Callable[[F], F]:
    """Define an operator by its formula, which is returned unchanged.

    The inputs' promoted dtype must be among `takes`. `result(*tensors, **attrs)` gives the dtype of each
    output. If the operator `promotes`, inputs are converted as for its first output, or to their
    promoted dtype where that output is a truth value.
    """

    def define(formula: F) -> F:
        def host(ctx: Context, *inputs: Tensor | None, **attrs: Any) -> list[Tensor]:
            common = promoted(*inputs)
            if common not in takes:
                raise TypeError(f"{name or formula.__name__}: the inputs cannot be {common}")
            dtypes = result(*inputs, **attrs)
            outputs = [dtypes] if isinstance(dtypes, DType) else dtypes
            operands = common if outputs[0] is bool_ else outputs[0]
            return run_job(ctx, formula, inputs, outputs, attrs, operands if promotes else None)

        register(name or formula.__name__, host, formula, strided=True)
        return formula

    return define
