"""A case: the small description of one call. Its tensors are made from it only when it runs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field, replace
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

from cases.cells.cell import Cell, Destination
from cases.conventions import PYTORCH, Conventions
from cases.records import once, record
from cases.rule import Rule
from cases.saved import SavedValues
from cases.statuses import SkipReason, Status
from cases.strict_json import decode, encode
from cases.tensor import (
    Inputs,
    Tensor,
    described,
    identity_of,
    input_from_json,
    input_to_json,
    signature_of,
    tensors_of,
)

if TYPE_CHECKING:
    from cases.measures import Inferred, Measures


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


@record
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
    conventions: Conventions = PYTORCH  # those of the library that it is for
    # A case with either of these is in its operator's own terms, and no spec judges it.
    expected: tuple[Tensor, ...] = ()  # the right outputs
    # For a TTK golden: their dtypes and shapes, or None for an absent one. `dynamic` marks an unknown shape.
    outputs: tuple[Tensor | None, ...] = ()
    # What the call leaves behind is checked too: `then` must still pass after `repeat` such calls.
    # Without `then`, that many calls must not leak memory. Neither is part of the key.
    then: Case | None = None
    repeat: int = 1
    name: str = field(default="", compare=False)
    source: str = field(default="", compare=False)
    skip_reason: SkipReason | None = None  # why a listed case is not run
    into: Destination | None = None  # for a library that has `run_into`

    def __hash__(self) -> int:
        return self.key

    @once
    def key(self) -> int:
        """A 63-bit identity: the same for the same call on the same values, under any rule or label."""
        calls = [[identity_of(item) for item in inputs] for inputs in (*self.before, self.inputs)]
        attrs = sorted(self.attrs.items())
        text = repr((self.op, calls, attrs, self.seed, self.mode, self.invalid, self.chip, self.precision))
        text += self.into or ""
        if self.listed_outputs:
            text += repr(identity_of(self.listed_outputs))
        return int.from_bytes(blake2b(text.encode(), digest_size=8).digest()) >> 1

    @property
    def listed_outputs(self) -> tuple[Tensor, ...]:
        """A case that has any cannot be changed: they belong to its very inputs."""
        return self.expected or (tuple(filter(None, self.outputs)) if self.outputs else ())

    @property
    def checks_later_calls(self) -> bool:
        return self.then is not None or self.repeat > 1

    def saved_values(self) -> list[SavedValues]:
        every = (tensor for call in (*self.before, self.inputs, self.expected) for tensor in tensors_of(call))
        own = [tensor.saved for tensor in every if tensor.saved]
        return own + self.then.saved_values() if self.then else own

    @once
    def tensors(self) -> tuple[Tensor, ...]:
        return tensors_of(self.inputs)

    @once
    def inferred(self) -> Inferred:
        """The dtypes and shapes of its outputs, or why it has none."""
        import cases.measures as measures  # late: it needs numpy and every spec, unlike reading a stored case

        if self.listed_outputs and not self.skip_reason:
            return measures.as_listed(self.listed_outputs)
        if self.skip_reason:
            return (), self.skip_reason
        return measures.infer(self.op, self.inputs, self.attrs, self.conventions)

    @once
    def _measured(self) -> Measures:
        import cases.measures as measures

        op = "" if self.listed_outputs else self.op
        return measures.measure(op, self.inputs, self.attrs, self.mode, self.inferred)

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
        return [signature_of(item, self.mode == "static") for item in self.inputs]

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
        parts = [described(item) for item in self.inputs]
        parts += [f"{name}={value!r}" for name, value in self.attrs.items()]
        notes = ["dynamic"] * (self.mode == "dynamic") + ["invalid"] * self.invalid
        if self.into:
            notes.append("in place" if self.into == Destination.INPUT else f"into {self.into} outputs")
        if self.before:
            notes.append(f"call {len(self.before) + 1} of its sequence")
        if self.repeat > 1:
            notes.append(f"{self.repeat} times")
        if self.then:
            notes.append(f"then {self.then.describe()}")
        return ", ".join([f"{self.op}({', '.join(parts)})", *notes])

    def to_json(self) -> dict[str, Any]:
        """The case as a suite lists it."""
        data = {"op": self.op, "inputs": [input_to_json(item) for item in self.inputs]}
        optional = {
            "seed": self.seed,
            "mode": self.mode != "static" and self.mode,
            "before": [_earlier_to_json(inputs, self.inputs) for inputs in self.before],
            "invalid": self.invalid,
            "into": self.into and self.into.value,
            "rule": self.rule and self.rule.to_json(),
            "chip": self.chip,
            "precision": self.precision,
            "conventions": self.conventions.to_json(),
            "expected": input_to_json(self.expected),
            "outputs": list(map(input_to_json, self.outputs)),
            "repeat": self.repeat > 1 and self.repeat,
            "then": self.then and self.then.to_json(),
            "name": self.name,
            "source": self.source,
            "excuse": self.skip_reason and [self.skip_reason.status.value, self.skip_reason.message],
        }
        return {**data, "attrs": encode(self.attrs), **{k: v for k, v in optional.items() if v}}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Case:
        """Read what `to_json` wrote. Nothing is checked: what users write goes through the suite reader."""
        given = dict(data)
        inputs = given["inputs"] = tuple(input_from_json(item) for item in data["inputs"])
        given["attrs"] = decode(data.get("attrs", {}))
        given["before"] = tuple(_earlier_from_json(call, inputs) for call in data.get("before", ()))
        for key in {"expected", "outputs"} & data.keys():
            given[key] = tuple(map(input_from_json, data[key]))
        if data.get("into"):
            given["into"] = Destination(data["into"])
        if "then" in data:
            given["then"] = cls.from_json(data["then"])
        if "rule" in data:
            given["rule"] = Rule.from_json(data["rule"])
        if "conventions" in data:
            given["conventions"] = Conventions.from_json(data["conventions"])
        if "excuse" in data:
            status, message = given.pop("excuse")
            given["skip_reason"] = SkipReason(Status(status), message)
        return cls(**given)
