"""Where a library departs on purpose from PyTorch's definition of one operator."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from cases.strict_json import decode, encode

AS_INPUT = "input"  # in `returns`: the dtype of the data input

InputDtypes = tuple[str | None, ...]  # a dtype for each input, None for an absent one


class Feature(StrEnum):
    """Something in a call that a library may do without."""

    MIXED_DTYPES = "mixed_dtypes"
    MIXED_KINDS = "mixed_kinds"  # two of floats, integers and truth values
    BROADCASTING = "broadcasting"
    VIEWS = "views"
    EMPTY = "empty"
    SCALARS = "scalars"  # 0-d tensors
    NONFINITE = "nonfinite"
    INVALID = "invalid"  # calls that PyTorch refuses


@dataclass(frozen=True)
class Conventions:
    """They travel with a case, so that whatever is made from it is generated and judged in the same way."""

    # The calls that the library takes. Ranks are those of the data input.
    without: tuple[str, ...] = ()  # features and dtypes
    ranks: tuple[int, int] | None = None
    signatures: tuple[InputDtypes, ...] | None = None
    attrs: dict[str, tuple[Any, ...]] = field(default_factory=dict)  # the values that an attribute may have
    # What it returns: by the data input's dtype, a dtype for each output.
    returns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    promotes_scalars: bool = False  # a 0-d tensor counts in type promotion as any other does
    # What its arithmetic is allowed.
    precision: str | None = None
    flushes_subnormals: bool = False
    deterministic: bool = False  # the same call must give the same bits

    def __hash__(self) -> int:
        return hash(self.without)

    def takes(self, dtype: str, position: int) -> bool:
        """Whether the data input, which is at this position, may have the dtype."""
        if dtype in self.without:
            return False
        return self.signatures is None or any(
            dtype in one[position : position + 1] for one in self.signatures
        )

    def to_json(self) -> dict[str, Any]:
        return {name: encode(value) for name, value in vars(self).items() if value != getattr(PYTORCH, name)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Conventions:
        given = decode(dict(data))
        for name in given.keys() & {"without", "ranks"}:
            given[name] = tuple(given[name])
        for name in given.keys() & {"attrs", "returns"}:
            given[name] = {key: tuple(values) for key, values in given[name].items()}
        if "signatures" in given:
            given["signatures"] = tuple(map(tuple, given["signatures"]))
        return cls(**given) if given else PYTORCH


PYTORCH = Conventions()
