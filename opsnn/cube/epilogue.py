"""What happens to sums of products on their way out."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import npu
from npu import DType
from opsnn.context import Context
from opsnn.elementwise import Formula, Job, Value, run_jobs
from opsnn.tensor import Tensor


class Epilogue(NamedTuple):
    """`formula(relu((sums + bias) * scale), *operands, **attrs)`, where every part is optional.

    The cube does the first three itself where it can. A formula runs on the vector cores of the same
    launch, on each block as it is finished, and gets the sums unrounded.
    """

    bias: Tensor | None = None  # one for each column: real, or int32 for integer factors
    scale: Tensor | None = None  # one for each column
    relu: bool = False
    formula: Formula | None = None
    operands: Sequence[Tensor | None] = ()  # each broadcasts to the result
    attrs: Mapping[str, Any] | None = None

    def suits_fixpipe(self, sums: DType, result: DType) -> bool:
        if self.formula or (self.scale and self.scale.dtype is not npu.float32):
            return False
        if sums.is_float:
            return result.is_float
        return result is (npu.float16 if self.scale else npu.int32)

    def job(self, sums: Tensor, result: DType) -> Job:
        """All of it as one element-wise job."""
        inputs = [sums, self.bias, self.scale, *self.operands]
        return Job(_whole_formula(self.formula, self.relu), inputs, [result], self.attrs)

    def apply(self, ctx: Context, sums: Tensor, result: DType) -> Tensor:
        """In a launch of its own, for sums that did not come from the cube."""
        return run_jobs(ctx, [self.job(sums, result)])[0][0]


NOTHING = Epilogue()


@lru_cache(maxsize=1024)
def _whole_formula(formula: Formula | None, relu: bool) -> Formula:
    def whole(
        x: Value, bias: Value | None, scale: Value | None, /, *operands: Value | None, **attrs: Any
    ) -> Any:
        x = x if bias is None else x + bias
        x = x if scale is None else x * scale
        x = x.relu() if relu else x
        return formula(x, *operands, **attrs) if formula else x

    return whole
