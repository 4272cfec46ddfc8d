"""A case: the small description of one call. Its tensors are made from it only when it runs."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from hashlib import blake2b
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from cases.shapes import Output

Number = int | float
Shape = tuple[int, ...]
Excuse = tuple[str, str]  # a status, "unsupported" or "skipped", and its reason

MODES = ("static", "dynamic")
_NON_FINITE = {"nan": math.nan, "inf": math.inf, "-inf": -math.inf}


def encode(value: Any) -> Any:
    """Strict JSON for a value: tuples become lists, and NaN and Inf become text."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, dict):
        return {name: encode(item) for name, item in value.items()}
    return value


def decode(value: Any) -> Any:
    """The inverse of `encode`."""
    if isinstance(value, str):
        return _NON_FINITE.get(value, value)
    if isinstance(value, list):
        return [decode(item) for item in value]
    if isinstance(value, dict):
        return {name: decode(item) for name, item in value.items()}
    return value


class Cell(NamedTuple):
    """The coverage cell that a case falls into."""

    dtype: str
    shape: str
    values: str
    layout: str
    mode: str


class Measures(NamedTuple):
    elements: int  # in the largest tensor, outputs included
    cost: int  # a rough estimate of the work, in elements
    cell: Cell  # by the data input's dtype, the largest input's shape, the first unusual values and layout


@dataclass(frozen=True)
class Tensor:
    """One input. At most one of `values`, `constant`, `normal` and `fill` says what it holds.

    With none of them it is uniform over `range`, or of ordinary size if that is absent too.
    """

    dtype: str
    shape: Shape
    range: tuple[Number, Number] | None = None  # both ends included; also confines `normal` and `fill`
    values: tuple[Number, ...] | None = None  # flat, row-major
    normal: tuple[float, float] | None = None  # mean and standard deviation
    constant: Number | None = None
    fill: str | None = None  # a value class
    include: tuple[Number, ...] = ()  # values that must appear, as far as there is room
    strides: Shape | None = None  # in elements
    offset: int = 0  # in elements
    format: str | None = None
    dynamic: Shape | None = None  # the axes that a dynamic signature leaves open; by default all

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def storage(self) -> int:
        """Elements in the buffer that this tensor is a view of."""
        if self.strides is None or 0 in self.shape:
            return self.offset + self.size
        return self.offset + 1 + sum((n - 1) * abs(s) for n, s in zip(self.shape, self.strides, strict=True))

    def resized(self, shape: Shape) -> Tensor:
        """A dense tensor of another shape, with the same kind of values."""
        if shape == self.shape:
            return self
        return replace(self, shape=shape, values=None, strides=None, offset=0)

    def to_json(self) -> dict[str, Any]:
        given = {name: value for name, value in vars(self).items() if value is not None}
        return {
            name: encode(value) for name, value in given.items() if value or name not in ("include", "offset")
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Tensor:
        given: dict[str, Any] = {
            name: tuple(decode(value)) if isinstance(value, list) else decode(value)
            for name, value in data.items()
        }
        return cls(**given)


Input = Tensor | tuple[Tensor, ...] | None
Inputs = tuple[Input, ...]


def tensors_of(inputs: Inputs) -> tuple[Tensor, ...]:
    """Every tensor of a call, in order, those in lists included."""
    tensors: tuple[Tensor, ...] = ()
    for item in inputs:
        if item is not None:
            tensors += item if isinstance(item, tuple) else (item,)
    return tensors


def mapped(inputs: Inputs, change: Callable[[Tensor], Tensor]) -> Inputs:
    """The inputs with every tensor changed, in order."""
    return tuple(
        tuple(map(change, item)) if isinstance(item, tuple) else item and change(item) for item in inputs
    )


def _input_to_json(item: Input) -> Any:
    if isinstance(item, tuple):
        return [tensor.to_json() for tensor in item]
    return item and item.to_json()


def _input_from_json(data: Any) -> Input:
    if isinstance(data, list):
        return tuple(Tensor.from_json(tensor) for tensor in data)
    return None if data is None else Tensor.from_json(data)


def _earlier_to_json(earlier: Any, now: Any) -> Any:
    """An earlier input is written as a bare shape wherever that says everything."""
    if isinstance(earlier, tuple):
        return [_earlier_to_json(*pair) for pair in zip(earlier, now, strict=True)]
    if earlier is None:
        return None
    return list(earlier.shape) if now.resized(earlier.shape) == earlier else earlier.to_json()


def _earlier_from_json(data: Any, now: Any) -> Any:
    if isinstance(now, tuple):
        return tuple(_earlier_from_json(*pair) for pair in zip(data, now, strict=True))
    if data is None:
        return None
    return Tensor.from_json(data) if isinstance(data, dict) else now.resized(tuple(data))


@dataclass(frozen=True)
class Rule:
    """A tolerance rule. The entries of `ops`, `outputs` and `dtypes` replace it where they apply."""

    name: str = "default"
    options: dict[str, Any] = field(default_factory=dict)
    outputs: tuple[Rule | None, ...] = ()  # by position
    dtypes: dict[str, Rule] = field(default_factory=dict)  # by the output's dtype
    ops: dict[str, Rule] = field(default_factory=dict)

    def __hash__(self) -> int:
        return hash(self.name)

    def applied_to(self, op: str, output: int, dtype: str) -> Rule:
        """The rule that judges one output."""
        by_position = self.outputs[output] if output < len(self.outputs) else None
        narrower = self.ops.get(op) or by_position or self.dtypes.get(dtype)
        return narrower.applied_to(op, output, dtype) if narrower else self

    def to_json(self) -> dict[str, Any]:
        narrower = {
            "outputs": [rule and rule.to_json() for rule in self.outputs],
            "dtypes": {name: rule.to_json() for name, rule in self.dtypes.items()},
            "ops": {name: rule.to_json() for name, rule in self.ops.items()},
        }
        return {"name": self.name, **encode(self.options), **{k: v for k, v in narrower.items() if v}}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Rule:
        options = decode(dict(data))
        name = options.pop("name")
        outputs = tuple(rule and cls.from_json(rule) for rule in options.pop("outputs", ()))
        dtypes = {key: cls.from_json(rule) for key, rule in options.pop("dtypes", {}).items()}
        ops = {key: cls.from_json(rule) for key, rule in options.pop("ops", {}).items()}
        return cls(name, options, outputs, dtypes, ops)


@dataclass(frozen=True)
class Case:
    """One call of an operator."""

    op: str
    inputs: Inputs
    attrs: dict[str, Any] = field(default_factory=dict)  # JSON values, but with real NaN and Inf
    seed: int = 0
    mode: str = "static"
    before: tuple[Inputs, ...] = ()  # the inputs of the earlier calls of its dynamic sequence
    invalid: bool = False  # the library must refuse it
    rule: Rule | None = None
    chip: str | None = None
    precision: str | None = None  # a lower working precision: hf32, tf32, float16 or bfloat16
    name: str = field(default="", compare=False)
    source: str = field(default="", compare=False)
    excuse: Excuse | None = None  # why a listed case is not run

    def __hash__(self) -> int:
        return self.key

    @cached_property
    def key(self) -> int:
        """A 63-bit identity: the same for the same call on the same values, under any rule or label."""
        calls = [[_identity(item) for item in inputs] for inputs in (*self.before, self.inputs)]
        attrs = sorted(self.attrs.items())
        text = repr((self.op, calls, attrs, self.seed, self.mode, self.invalid, self.chip, self.precision))
        return int.from_bytes(blake2b(text.encode(), digest_size=8).digest()) >> 1

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return tensors_of(self.inputs)

    @cached_property
    def inferred(self) -> tuple[Sequence[Output], Excuse | None]:
        """The dtypes and shapes of its outputs, or why it has none."""
        return _measures().infer(self)  # type: ignore[no-any-return]

    @cached_property
    def _measured(self) -> Measures:
        return _measures().measure(self)  # type: ignore[no-any-return]

    @property
    def elements(self) -> int:
        return self._measured.elements

    @property
    def cost(self) -> int:
        return self._measured.cost

    @property
    def cell(self) -> Cell:
        return self._measured.cell

    def signature(self) -> list[Any]:
        """`[dtype, shape]` for each input, a list of those for a list, None for an absent one."""
        return [_signature(item, self.mode == "static") for item in self.inputs]

    def earlier(self) -> list[Case]:
        """The calls that come before this one in its dynamic sequence."""
        return [
            replace(self, inputs=inputs, before=self.before[:count], invalid=False)
            for count, inputs in enumerate(self.before)
        ]

    def follows(self, previous: Case) -> bool:
        """Whether this is the next call of the dynamic sequence of `previous`."""
        return (
            len(self.before) == len(previous.before) + 1
            and (self.op, self.seed, self.mode, self.chip)
            == (previous.op, previous.seed, previous.mode, previous.chip)
            and self.before == (*previous.before, previous.inputs)
            and self.attrs == previous.attrs
        )

    def describe(self) -> str:
        """One line for people."""
        parts = [_describe(item) for item in self.inputs]
        parts += [f"{name}={value!r}" for name, value in self.attrs.items()]
        notes = ["dynamic"] * (self.mode == "dynamic") + ["invalid"] * self.invalid
        if self.before:
            notes.append(f"call {len(self.before) + 1} of its sequence")
        return ", ".join([f"{self.op}({', '.join(parts)})", *notes])

    def to_json(self) -> dict[str, Any]:
        """The case as a suite lists it."""
        data = {"op": self.op, "inputs": [_input_to_json(item) for item in self.inputs]}
        optional = {
            "seed": self.seed,
            "mode": self.mode != "static" and self.mode,
            "before": [_earlier_to_json(inputs, self.inputs) for inputs in self.before],
            "invalid": self.invalid,
            "rule": self.rule and self.rule.to_json(),
            "chip": self.chip,
            "precision": self.precision,
            "name": self.name,
            "source": self.source,
            "excuse": encode(self.excuse),
        }
        return {**data, "attrs": encode(self.attrs), **{k: v for k, v in optional.items() if v}}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Case:
        """Read what `to_json` wrote. Nothing is checked: what users write goes through the suite reader."""
        given = dict(data)
        inputs = given["inputs"] = tuple(_input_from_json(item) for item in data["inputs"])
        given["attrs"] = decode(data.get("attrs", {}))
        given["before"] = tuple(_earlier_from_json(call, inputs) for call in data.get("before", ()))
        if "rule" in data:
            given["rule"] = Rule.from_json(data["rule"])
        if "excuse" in data:
            given["excuse"] = tuple(data["excuse"])
        return cls(**given)


@cache
def _measures() -> ModuleType:
    """Imported late: it needs numpy and every spec, which reading a stored case does not."""
    return import_module("cases.defining.measures")


def _identity(item: Input) -> Any:
    if isinstance(item, Tensor):
        return tuple(vars(item).values())
    return item and [_identity(tensor) for tensor in item]


def _signature(item: Input, static: bool) -> Any:
    if not isinstance(item, Tensor):
        return None if item is None else [_signature(tensor, static) for tensor in item]
    if static:
        return [item.dtype, list(item.shape)]
    if item.dynamic is None:
        return [item.dtype, [None] * len(item.shape)]
    return [item.dtype, [None if axis in item.dynamic else n for axis, n in enumerate(item.shape)]]


def _describe(item: Input) -> str:
    if item is None:
        return "None"
    if isinstance(item, tuple):
        more = [f"and {len(item) - 3} more"] * (len(item) > 3)
        return f"[{', '.join([*map(_describe, item[:3]), *more])}]"
    words = [f"{item.dtype}{list(item.shape)}"]
    if item.values is not None and len(item.values) <= 8:
        words.append(f"= {list(item.values)}")
    elif item.constant is not None:
        words.append(f"= {item.constant}")
    elif item.fill or item.range:
        words.append(item.fill or f"in {list(item.range or ())}")
    if item.strides is not None:
        words.append(f"strides {list(item.strides)}")
    if item.offset:
        words.append(f"offset {item.offset}")
    return " ".join(words)
