"""The YAML and JSON suite format: its keys and their types."""

import re
from collections.abc import Collection
from datetime import date
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator

from cases.catalogue import select_ops
from cases.cells.cell import MODES, Destination
from cases.cells.layouts import LAYOUTS
from cases.cells.sizes import SHAPE_CLASSES
from cases.cells.values import FILLS, classes_for
from cases.conventions import AS_INPUT, Conventions, Feature
from cases.dtypes import ARRAY_DTYPES, NUMPY, dtype_named
from cases.errors import unknown
from cases.generating.settings import CANN_STYLE
from cases.judging.rules import parse_rule
from cases.references.precision import LOWER_PRECISIONS
from cases.rule import Rule
from cases.saved import SavedValues
from cases.statuses import FINDING_KINDS, UNCHECKED
from cases.tensor import Number

MAX_LISTED, MAX_GENERATED, MAX_RANK, MAX_CALLS_BEFORE = 500_000, 50_000_000, 32, 64
MAX_REPEATS = 10_000


def _one_of(kind: str, valid: Collection[str]) -> AfterValidator:
    def check(text: str) -> str:
        if text.strip().lower() not in valid:
            raise ValueError(unknown(kind, text, valid))
        return text.strip().lower()

    return AfterValidator(check)


def _number(value: Any) -> Number:
    """Also `nan`, `inf` and `-inf`, which YAML and JSON read as text."""
    if isinstance(value, int) and abs(value) < 2**64:
        return int(value)
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"expected a number, not {value!r:.80}") from None


def _no_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a valid integer, not {value}")
    return value


def _attribute(value: Any, depth: int = 0) -> Any:
    if isinstance(value, list) and depth < 3:
        return [_attribute(item, depth + 1) for item in value]
    if not isinstance(value, int | float | str | None):
        raise ValueError("expected a number, a word, true, false, null, or lists of them up to three deep")
    return value


def _saved(name: Any) -> SavedValues:
    dtype, _, digest = str(name).partition("-")
    if dtype not in ARRAY_DTYPES or not re.fullmatch("[0-9a-f]{64}", digest):
        raise ValueError("expected the name that a report gave. To read a file, write `file`")
    return SavedValues(name)


def _listed(value: Any) -> Any:
    """One name, or names with commas, may stand for a list."""
    return [name for name in value.split(",") if name.strip()] if isinstance(value, str) else value


T = TypeVar("T")
Names = Annotated[list[T], BeforeValidator(_listed), Field(min_length=1)]
Real = Annotated[Number, PlainValidator(_number)]
Count = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_no_truth_value)]
Positive = Annotated[int, Field(ge=1), BeforeValidator(_no_truth_value)]
Counts = Annotated[tuple[Count, ...], Field(max_length=MAX_RANK)]
Dtype = Annotated[str, AfterValidator(dtype_named)]
Mode = Annotated[str, _one_of("mode", MODES)]
Attribute = Annotated[Any, PlainValidator(_attribute)]
WorkingPrecision = Annotated[str, _one_of("working precision", LOWER_PRECISIONS)]
AnyRule = Annotated[Rule, PlainValidator(parse_rule)]


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)


class TensorKeys(Keys):
    dtype: Dtype | None = None  # required, as the shape is, unless a .npy file gives it
    shape: Counts | None = None
    file: Annotated[str, Field(min_length=1, max_length=1000)] | None = None
    saved: Annotated[SavedValues, PlainValidator(_saved)] | None = None
    range: tuple[Real, Real] | None = None
    values: tuple[Real, ...] | None = None
    normal: tuple[Real, Real] | None = None
    constant: Real | None = None
    fill: Annotated[str, _one_of("value class", FILLS)] | None = None
    include: tuple[Real, ...] = ()
    strides: Counts | None = None
    offset: Count = 0
    format: str | None = None
    dynamic: Counts | None = None


class ConventionKeys(Keys):
    without: list[Annotated[str, _one_of("feature or dtype", [*map(str, Feature), *NUMPY])]] = []
    ranks: tuple[Count, Count] = (0, MAX_RANK)
    signatures: list[list[Dtype | None]] = []
    attrs: dict[str, list[Attribute]] = {}
    returns: dict[Dtype, list[Annotated[str, _one_of("dtype", [AS_INPUT, *NUMPY])]]] = {}
    promotes_scalars: bool = False
    precision: WorkingPrecision | None = None
    flushes_subnormals: bool = False
    deterministic: bool = False


def _conventions(keys: ConventionKeys) -> Conventions:
    return Conventions.from_json(keys.model_dump(exclude_unset=True))


class CaseKeys(Keys):
    op: str
    inputs: list[Any]
    expected: Annotated[list[Any], Field(min_length=1)] | None = None
    outputs: Annotated[list[Any], Field(min_length=1)] | None = None
    attrs: dict[str, Attribute] | None = None
    seed: Count = 0
    mode: Mode | None = None
    before: Annotated[list[list[Any]], Field(max_length=MAX_CALLS_BEFORE)] = []
    invalid: bool = False
    into: (
        Annotated[str, _one_of("destination", list(map(str, Destination))), AfterValidator(Destination)]
        | None
    ) = None
    rule: AnyRule | None = None
    chip: str | None = None
    precision: WorkingPrecision | None = None
    conventions: Annotated[ConventionKeys, AfterValidator(_conventions)] | None = None
    repeat: Annotated[Positive, Field(le=MAX_REPEATS)] = 1
    then: dict[str, Any] | None = None
    name: str = ""
    source: str = ""
    excuse: tuple[Annotated[str, _one_of("status", UNCHECKED)], str] | None = None


class GenerateKeys(Keys):
    ops: Annotated[Names[str], AfterValidator(select_ops)] | None = None
    dtypes: Names[Dtype] | None = None
    modes: Names[Mode] | None = None
    cases: Annotated[Positive, Field(le=MAX_GENERATED)] | None = None
    rule: AnyRule | None = None
    invalid: bool | None = None
    max_elements: Positive | None = None
    shapes: Names[Annotated[str, _one_of("shape class", SHAPE_CLASSES)]] | None = None
    values: Names[Annotated[str, _one_of("value class", classes_for("float32"))]] | None = None
    style: Annotated[str, _one_of("style", [CANN_STYLE])] | None = None
    layouts: Names[Annotated[str, _one_of("layout", LAYOUTS)]] | None = None


class WaiverKeys(Keys):
    op: str
    reason: Annotated[str, Field(min_length=1)]
    finding: str | None = None
    when: Annotated[str, Field(min_length=1, max_length=1000)] | None = None
    dtype: Dtype | None = None
    kind: Annotated[str, _one_of("kind", FINDING_KINDS)] | None = None
    until: date | None = None


class SuiteKeys(Keys):
    name: str | None = None
    description: str | None = None
    seed: Count | None = None
    rule: AnyRule | None = None
    generate: list[Any] | None = None
    cases: Annotated[list[Any], Field(max_length=MAX_LISTED)] | None = None
    waivers: list[Any] | None = None
