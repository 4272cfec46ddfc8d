"""What CANN's matrix products have in common: their names, transposed factors, and matrices alone."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ascendc.project.definition import AttributeKind, Definition
from ascendc.project.names import plain
from cases import Output, Spec, Tensor
from farm.ascendc.operands import Given
from farm.project.ascendc import OperatorSettings, Reaching

_PRODUCT = r"(?:matmul|gemm|mm)(?:fp16|fp32|bf16|int8|half|float)?"
# Ours for each name, the likeliest first.
_NAMED = {
    f"{_PRODUCT}|matmulbias": ("linear", "addmm", "mm", "int_mm", "matmul"),
    f"batch(?:ed)?{_PRODUCT}|bmm": ("bmm", "matmul"),
    "quant(?:batch)?matmul": ("quant_matmul",),
    "weightquant(?:batch)?matmul": ("weight_quant_matmul",),
    "group(?:ed)?(?:matmul|gemm)": ("grouped_matmul",),
}
_PLAIN = ("linear", "addmm", "mm", "bmm", "matmul")
_PRODUCTS = {op for ops in _NAMED.values() for op in ops}
# The first two inputs are the factors. These are the names that the others have.
_OTHER_INPUTS = {
    "bias": "bias",
    "x": "c self",
    "alpha": "alpha",
    "beta": "beta",
    "scale": "scale x2scale weightscale deqscale dequantscale antiquantscale",
    "offset": "offset x2offset weightoffset antiquantoffset",
    "pertoken_scale": "pertokenscale x1scale xscale",
    "group_list": "grouplist",
}
_TRANSPOSES = [
    re.compile(f"(?:is)?(?:transpose|trans|adj)(?:{names})") for names in ("x1|a|x", "x2|b|w|weight")
]
# What makes CANN's GroupedMatmul take one x whose rows are grouped, and give one y.
_GROUPED_ROWS = {"splititem": 3, "grouptype": 0}


def products_named(short_name: str) -> Sequence[str]:
    return next((ops for name, ops in _NAMED.items() if re.fullmatch(name, short_name)), ())


def product_inputs(definition: Definition, spec: Spec) -> dict[str, str] | None:
    """Ours for each of theirs. None where a plainer operator of ours says the same."""
    ours = [one.name for one in spec.inputs]
    factors = ours[1:3] if spec.name == "addmm" else ours[:2]
    inputs = dict(zip([one.name for one in definition.inputs], factors, strict=False))
    for one in definition.inputs[2:]:
        for name, spellings in _OTHER_INPUTS.items():
            if plain(one.name) in spellings.split() and name in (*ours, *spec.attrs) and name not in factors:
                inputs[one.name] = name
    return None if spec.name in ("linear", "addmm") and len(inputs) < 3 else inputs


def _reference_of(spec: Spec) -> str:
    """A golden's calls are those of the operator that it is like."""
    return str((getattr(spec, "like", None) or spec).name)


def is_product(spec: Spec) -> bool:
    return _reference_of(spec) in _PRODUCTS


class ProductCalls:
    """Prepares a product's call as the layer above CANN's kernels does."""

    def __init__(self, definition: Definition, settings: OperatorSettings, spec: Spec) -> None:
        self._op, name = _reference_of(spec), plain(definition.name)
        self._is_named = bool(re.search(r"matmul|gemm|mm(?:custom)?$", name))
        self._is_batched = bool(re.search("batch|bmm|group", name))
        self._broadcasts = Reaching.BROADCASTING in settings.takes
        # Sums leave the cube in float32, and many kernels keep them so.
        self.widens = self._op in _PLAIN
        self._is_linear = self._is_named and spec.name == "linear"  # whose weight is the factor's transpose
        switches = [
            one.name for one in definition.attrs if one.kind in (AttributeKind.BOOL, AttributeKind.INT)
        ]
        self._switches = [
            next((s for s in switches if side.fullmatch(plain(s))), None) for side in _TRANSPOSES
        ]
        self._given = settings.values
        self.values: dict[str, Any] = dict.fromkeys(filter(None, self._switches), False)
        if self._op == "grouped_matmul":
            names = {plain(one.name): one.name for one in definition.attrs}
            self.values |= {names[name]: value for name, value in _GROUPED_ROWS.items() if name in names}

    def prepared(
        self, given: Sequence[Given], outputs: Sequence[Output]
    ) -> tuple[list[Given], list[Output], Mapping[str, Any]]:
        """The inputs, the outputs and some attributes. NotImplementedError if the call reaches no kernel."""
        inputs, results, values = list(given), list(outputs), dict(self.values)
        if not (self._is_named and all(one.tensors for one in given[:2])):
            return inputs, results, values
        a, b = (one.tensors[0] for one in given[:2])
        if self._op == "linear" and a.ndim != 2 and b.ndim == 2 and not self._is_batched:
            a = Tensor(a.dtype, (math.prod(a.shape[:-1]), a.shape[-1]))
            inputs[0] = inputs[0]._replace(tensors=[a])
            results[0] = results[0]._replace(shape=(a.shape[0], b.shape[0]))
        self._check_shapes(a, b, [one.tensors[0] for one in given[2:] if one.tensors], results[0])
        for side, (factor, switch) in enumerate(zip((a, b), self._switches, strict=True)):
            is_reversed, is_stored_so = self._is_linear and side == 1, False
            if switch:
                is_stored_so = values[switch] = self._given.get(
                    switch, _lies_transposed(factor) != is_reversed
                )
            if bool(is_stored_so) != is_reversed:
                inputs[side] = inputs[side].with_axes_swapped()
        return inputs, results, values

    def _check_shapes(self, a: Tensor, b: Tensor, others: Sequence[Tensor], y: Output) -> None:
        if self._op == "grouped_matmul" or (self._broadcasts and min(a.ndim, b.ndim) >= 2):
            return
        ranks = (2,) if not self._is_batched else (3,) if self.widens else (2, 3)
        if a.ndim not in ranks or a.shape[:-2] != b.shape[:-2] or a.ndim != b.ndim:
            what = "batches of one size" if self._is_batched else "matrices"
            raise NotImplementedError(f"only {what} reach the kernel of a product")
        added = y.shape if self._op == "addmm" else y.shape and y.shape[-1:]
        if self.widens and any(one.shape != added for one in others):
            raise NotImplementedError("what a product adds does not reach its kernel broadcast")


def _lies_transposed(tensor: Tensor) -> bool:
    return tensor.strides is not None and 0 < tensor.strides[-2] < tensor.strides[-1]
