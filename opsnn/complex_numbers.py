"""Complex tensors. The chip has no such dtype, so the real kernels run on strided views of the two parts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opsnn import registry
from opsnn.context import Context
from opsnn.rearrange import constant, download
from opsnn.tensor import Tensor

# Each part of their result depends only on the same part of their inputs.
_BY_PARTS = (
    "reshape flatten unsqueeze squeeze permute transpose broadcast_to flip slice tile cat stack pad roll "
    "tril triu diagonal where masked_fill masked_select index_select embedding take gather index gather_nd "
    "repeat_interleave scatter index_copy index_fill index_put scatter_nd scatter_add index_add "
    "neg add sub sum mean cumsum"
)
_SELECTORS = ("index", "indices", "mask", "condition", "counts")  # inputs that say where the numbers go


@dataclass(frozen=True)
class Complex:
    ctx: Context
    real: Tensor
    imag: Tensor

    def _each(self, op: str, *operands: Tensor) -> Tensor:
        return _call(self.ctx, op, *operands)

    def conjugate(self) -> "Complex":
        return Complex(self.ctx, self.real, self._each("neg", self.imag))

    def from_one(self) -> "Complex":
        """1 - self"""
        one = constant(self.ctx, 1, self.real.dtype)
        return Complex(self.ctx, self._each("sub", one, self.real), self._each("neg", self.imag))

    def __mul__(self, other: "Complex") -> "Complex":
        ac, ad, bc, bd = (
            self._each("mul", a, b) for a in (self.real, self.imag) for b in (other.real, other.imag)
        )
        return Complex(self.ctx, self._each("sub", ac, bd), self._each("add", ad, bc))


def _call(ctx: Context, op: str, *inputs: Any, **attrs: Any) -> Tensor:
    return registry.find(op)(ctx, inputs, attrs)[0]


def _compared(test: str, connective: str) -> Callable[[Complex, Complex], Tensor]:
    return lambda x, y: _call(
        x.ctx, connective, _call(x.ctx, test, x.real, y.real), _call(x.ctx, test, x.imag, y.imag)
    )


_FORMULAS: dict[str, Callable[..., Complex | Tensor]] = {
    "mul": lambda x, y: x * y,
    "abs": lambda x: _call(x.ctx, "hypot", x.real, x.imag),
    "eq": _compared("eq", "logical_and"),
    "ne": _compared("ne", "logical_or"),
    "sigmoid_backward": lambda grad, y: grad * (y.from_one() * y).conjugate(),
    "tanh_backward": lambda grad, y: grad * (y * y).from_one().conjugate(),
}


def is_complex(given: Any) -> bool:
    if isinstance(given, np.ndarray):
        return bool(given.dtype.kind == "c")
    return isinstance(given, list | tuple) and any(map(is_complex, given))


def _uploaded(ctx: Context, given: Any, name: str, *, is_number: bool) -> Any:
    """A real tensor among the numbers has an imaginary part of zero."""
    if isinstance(given, list | tuple):
        return [_uploaded(ctx, member, name, is_number=is_number) for member in given]
    if given is None:
        return None
    if is_complex(given):
        pairs = ctx.upload(given[..., None].view(given.real.dtype), name)
        parts = (pairs.as_strided(given.shape, pairs.strides[:-1], at * bool(given.size)) for at in range(2))
        return Complex(ctx, *parts)
    x = ctx.upload(given, name)
    return Complex(ctx, x, constant(ctx, 0, x.dtype).expand(*x.shape)) if is_number else x


def _part(item: Any, name: str) -> Any:
    if isinstance(item, list):
        return [_part(member, name) for member in item]
    return getattr(item, name) if isinstance(item, Complex) else item


def run_complex(ctx: Context, op: str, inputs: Sequence[Any], attrs: Mapping[str, Any]) -> NDArray[Any]:
    if op not in _FORMULAS and op not in _BY_PARTS.split():
        raise NotImplementedError(f"opsnn has no {op} of complex numbers")
    names = [registry.find(op).input_name(at) for at in range(len(inputs))]
    operands = [
        _uploaded(ctx, given, name, is_number=name not in _SELECTORS)
        for given, name in zip(inputs, names, strict=True)
    ]
    if op in _FORMULAS:
        result = _FORMULAS[op](*operands, **attrs)
    else:
        written = {"value": 0} if attrs.get("value") else {}  # a number that the operator writes is real
        real = _call(ctx, op, *_part(operands, "real"), **attrs)
        result = Complex(ctx, real, _call(ctx, op, *_part(operands, "imag"), **{**attrs, **written}))
    if isinstance(result, Tensor):
        return download(ctx, result)
    pairs = download(ctx, _call(ctx, "stack", [result.real, result.imag], dim=-1))
    return pairs.view(np.result_type(pairs.dtype, np.complex64)).reshape(result.real.shape)
