"""A tolerance rule as a case names it. `cases.judging` applies it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cases.strict_json import decode, encode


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
