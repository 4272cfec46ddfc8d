"""foreach operators: one launch shares the tiles of all the tensors of a list between the cores."""

from collections.abc import Sequence
from typing import Any

from npu import float32
from opsnn.checks import require
from opsnn.context import Context
from opsnn.dtypes import promoted, with_numbers
from opsnn.elementwise import Formula, Job, Value, run_jobs, same
from opsnn.ops import (
    activations,
    arithmetic,
    division,
    error_functions,
    exponential,
    rounding,
    selection,
    trigonometric,
)
from opsnn.registry import operator
from opsnn.tensor import Tensor

Numbers = float | list[float] | None
Tensors = list[Tensor]


def _one_form(**forms: object) -> None:
    require(sum(form is not None for form in forms.values()) == 1, f"give just one of {', '.join(forms)}")


def _run(
    ctx: Context,
    member: Formula,
    lists: Sequence[Tensors | None],
    attrs: dict[str, Any],
    *,
    real: bool = False,
    operand: str = "",
) -> Tensors:
    """Run a formula on each row of the lists. An attribute that is a list has a number for each row.

    Results are `real` for integers too if asked. The attribute named by `operand` takes part in promotion.
    """
    given = [members for members in lists if members is not None]
    count = len(given[0])
    require(count, "x must not be an empty list")
    require(all(len(members) == count for members in given), "the lists must be as long as x")
    for name, numbers in attrs.items():
        require(not isinstance(numbers, list) or len(numbers) == count, f"{name} must be as long as x")
    jobs = []
    for at in range(count):
        inputs = [members[at] if members else None for members in lists]
        own = {name: value[at] if isinstance(value, list) else value for name, value in attrs.items()}
        dtype = with_numbers(promoted(*inputs), own.get(operand))
        dtype = float32 if real and not dtype.is_float else dtype
        jobs.append(Job(member, inputs, [dtype], own, dtype))
    return [outputs[0] for outputs in run_jobs(ctx, jobs)]


def _unary(member: Formula, *, real: bool, name: str = "") -> None:
    @operator(f"foreach_{name or member.__name__}", strided=True)
    def host(ctx: Context, x: list[Tensor]) -> Tensors:
        return _run(ctx, member, [x], {}, real=real)


def zero(x: Value) -> Value:
    return x.alike(0)


_unary(same, real=False, name="copy")
for _member in (zero, arithmetic.abs_, arithmetic.neg, arithmetic.sign):
    _unary(_member, real=False)
for _module, _names in (
    (rounding, "floor ceil trunc round_ frac"),
    (arithmetic, "reciprocal"),
    (activations, "sigmoid"),
    (exponential, "exp expm1 log log2 log10 log1p sqrt rsqrt sinh cosh tanh"),
    (trigonometric, "sin cos tan asin acos atan"),
    (error_functions, "erf erfc"),
):
    for _name in _names.split():
        _unary(getattr(_module, _name), real=_module is not rounding)


def _with_number(x: Value, *, member: Formula, scalars: float) -> Value:
    return member(x, x.alike(scalars))  # type: ignore[no-any-return]


def _run_binary(
    ctx: Context,
    member: Formula,
    x: Tensors,
    other: Tensors | None,
    scalar: Numbers,
    scalars: Numbers,
    **attrs: Any,
) -> Tensors:
    _one_form(other=other, scalar=scalar, scalars=scalars)
    real = member is division.div
    if other is not None:
        return _run(ctx, member, [x, other], attrs, real=real)
    require(attrs.get("alpha", 1) == 1, "alpha goes only with a list of tensors")
    attrs = {"member": member, "scalars": scalar if scalars is None else scalars}
    return _run(ctx, _with_number, [x], attrs, real=real, operand="scalars")


def _binary(member: Formula) -> None:
    @operator(f"foreach_{member.__name__}", strided=True)
    def host(
        ctx: Context,
        x: list[Tensor],
        other: list[Tensor] | None = None,
        *,
        scalar: float | None = None,
        scalars: list[float] | None = None,
    ) -> Tensors:
        return _run_binary(ctx, member, x, other, scalar, scalars)


def _scaled_binary(member: Formula) -> None:
    @operator(f"foreach_{member.__name__}", strided=True)
    def host(
        ctx: Context,
        x: list[Tensor],
        other: list[Tensor] | None = None,
        *,
        scalar: float | None = None,
        scalars: list[float] | None = None,
        alpha: float = 1,
    ) -> Tensors:
        return _run_binary(ctx, member, x, other, scalar, scalars, alpha=alpha)


def _ternary(member: Formula) -> None:
    @operator(f"foreach_{member.__name__}", strided=True)
    def host(
        ctx: Context,
        x: list[Tensor],
        tensor1: list[Tensor],
        tensor2: list[Tensor],
        *,
        value: float = 1,
        scalars: list[float] | None = None,
    ) -> Tensors:
        return _run(ctx, member, [x, tensor1, tensor2], {"value": value if scalars is None else scalars})


_scaled_binary(arithmetic.add)
_scaled_binary(arithmetic.sub)
_binary(arithmetic.mul)
_binary(division.div)
_binary(selection.maximum)
_binary(selection.minimum)
_ternary(arithmetic.addcmul)
_ternary(arithmetic.addcdiv)


def _power_of(x: Value, *, base: float) -> Value:
    return division.pow_(x.alike(base), x)


@operator(strided=True)
def foreach_pow(
    ctx: Context,
    x: list[Tensor],
    y: list[Tensor] | None = None,
    *,
    exponent: float | list[float] | None = None,
    base: float | None = None,
) -> Tensors:
    _one_form(y=y, exponent=exponent, base=base)
    if base is not None:
        return _run(ctx, _power_of, [x], {"base": base}, operand="base")
    return _run(ctx, division.pow_, [x, y], {"exponent": exponent}, operand="exponent")


@operator(strided=True)
def foreach_lerp(
    ctx: Context,
    x: list[Tensor],
    end: list[Tensor],
    weights: list[Tensor] | None = None,
    *,
    weight: float | list[float] | None = None,
) -> Tensors:
    return _run(ctx, arithmetic.lerp, [x, end, weights], {"weight": weight})
