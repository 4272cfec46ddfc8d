"""The tables `[scope]` and `[numerics]`: what a library claims, and what it is allowed."""

import json
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeInt,
    StrictBool,
    model_validator,
)

from cases.conventions import AS_INPUT, Conventions, Feature
from cases.errors import unknown
from farm.project.table import Table, Texts
from farm.wording import some_names

INTEGERS, FLOATS = "integers", "floats"
ABSENT = ""  # in a signature, because TOML has no null


def _dtype_or(*words: str) -> AfterValidator:
    def named(text: str) -> str:
        from cases.dtypes import NUMPY, dtype_named  # late: it needs numpy

        if (word := "_".join(text.lower().replace("-", " ").split())) in words:
            return word
        try:
            return dtype_named(text)
        except ValueError:
            raise ValueError(
                unknown("name", text, [*NUMPY, *(str(word) for word in words if word)])
            ) from None

    return AfterValidator(named)


def _split(value: object) -> object:
    """One name, or names with commas, may stand for a list."""
    return [name for name in value.split(",") if name.strip()] if isinstance(value, str) else value


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


_Names = BeforeValidator(_split)
_Ops = Annotated[Texts, _Names]
_Dtypes = Annotated[tuple[Annotated[str, _dtype_or(INTEGERS, FLOATS)], ...], _Names]


def dtypes_in(names: Collection[str]) -> tuple[str, ...]:
    """With each of the words `integers` and `floats` replaced by its dtypes."""
    from cases.dtypes import NUMPY, is_float

    groups = {INTEGERS: [name for name in NUMPY if "int" in name], FLOATS: list(filter(is_float, NUMPY))}
    return tuple(dict.fromkeys(dtype for name in names for dtype in groups.get(name, [name])))


def as_toml(table: Mapping[str, object]) -> str:
    def value_of(value: object) -> str:
        return f"{{{as_toml(value)}}}" if isinstance(value, dict) else json.dumps(value)

    return ", ".join(f"{key} = {value_of(value)}" for key, value in table.items())


class Departure(Table):
    """One way in which a library differs from PyTorch on purpose. `cases.Conventions` explains the keys."""

    ops: _Ops | None = None
    why: str = ""
    without: Annotated[tuple[Annotated[str, _dtype_or(INTEGERS, FLOATS, *Feature)], ...], _Names] = ()
    ranks: tuple[NonNegativeInt, NonNegativeInt] | None = None
    signatures: tuple[tuple[Annotated[str, _dtype_or(ABSENT)] | None, ...], ...] | None = None
    attrs: dict[str, Annotated[tuple[JsonValue, ...], BeforeValidator(_as_list)]] = Field(default={})
    returns: Annotated[tuple[Annotated[str, _dtype_or(AS_INPUT)], ...], _Names] = ()
    # The dtypes of the data input for which `returns` holds.
    dtypes: _Dtypes | None = None
    promotes_scalars: StrictBool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.dtypes is not None and self.statement.keys() != {"dtypes", "returns"}:
            raise ValueError("`dtypes` goes with `returns` alone. To leave dtypes out, write `without`")
        if self.ranks and self.ranks[0] > self.ranks[1]:
            raise ValueError("`ranks` is the lowest rank, then the highest")
        return self

    @property
    def statement(self) -> dict[str, Any]:
        """What it says about its operators."""
        return self.model_dump(mode="json", exclude={"ops", "why"}, exclude_defaults=True)

    def describe(self, ops: Collection[str] | None) -> str:
        """For people, as it applies to these of its operators."""
        why = f" ({self.why})" if self.why else ""
        return f"{'every operator' if ops is None else some_names(ops, 12)}: {as_toml(self.statement)}{why}"


class Scope(Table):
    # None claims nothing in particular, and everything is tried.
    ops: _Ops | None = None
    dtypes: _Dtypes | None = None
    departures: tuple[Departure, ...] = ()


class Numerics(Table):
    precision: Annotated[
        Literal["float32", "tf32", "hf32", "float16", "bfloat16"],
        BeforeValidator(lambda text: str(text).strip().lower()),
    ] = "float32"
    flushes_subnormals: StrictBool = False
    deterministic: StrictBool = False

    @property
    def declared(self) -> dict[str, Any]:
        """What differs from the defaults, which allow nothing."""
        return self.model_dump(exclude_defaults=True)

    @property
    def conventions(self) -> Conventions:
        """As they bear on any operator."""
        return Conventions(
            precision=self.declared.get("precision"),
            flushes_subnormals=self.flushes_subnormals,
            deterministic=self.deterministic,
        )
