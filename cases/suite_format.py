"""The YAML and JSON suite format: its keys, their types, and the checks on what users write."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import date
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
)

from cases.case import MODES, Case, Input, Inputs, Number, Rule, Tensor, decode
from cases.document import Document, Path
from cases.dtypes import dtype_named, is_float, limits
from cases.errors import InvalidCallError, NotCoveredError, unknown
from cases.layouts import LAYOUTS
from cases.precision import LOWER_PRECISIONS
from cases.registry import select_ops, specs
from cases.rules import parse_rule
from cases.sizes import SHAPE_CLASSES
from cases.suite import Generate, Suite
from cases.values import ANY_DTYPE_FILLS, FILLS, classes_for

MAX_LISTED, MAX_GENERATED, MAX_RANK, MAX_CALLS_BEFORE = 500_000, 50_000_000, 32, 64
FAILURE_KINDS = (
    "imprecise",
    "wrong",
    "hazard",
    "error",
    "crash",
    "timeout",
    "slower",
    "flaky",
    "unsupported",
)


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
AnyRule = Annotated[Rule, PlainValidator(parse_rule)]


class _Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)


class _Tensor(_Keys):
    dtype: Dtype
    shape: Counts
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


class _Case(_Keys):
    op: str
    inputs: list[Any]
    attrs: dict[str, Annotated[Any, PlainValidator(_attribute)]] | None = None
    seed: Count = 0
    mode: Mode | None = None
    before: Annotated[list[list[Any]], Field(max_length=MAX_CALLS_BEFORE)] = []
    invalid: bool = False
    rule: AnyRule | None = None
    chip: str | None = None
    precision: Annotated[str, _one_of("working precision", LOWER_PRECISIONS)] | None = None
    name: str = ""
    source: str = ""
    excuse: tuple[Annotated[str, _one_of("status", ("unsupported", "skipped"))], str] | None = None


class _Generate(_Keys):
    ops: Annotated[Names[str], AfterValidator(select_ops)] | None = None
    dtypes: Names[Dtype] | None = None
    modes: Names[Mode] | None = None
    cases: Annotated[Positive, Field(le=MAX_GENERATED)] | None = None
    rule: AnyRule | None = None
    invalid: bool | None = None
    max_elements: Positive | None = None
    shapes: Names[Annotated[str, _one_of("shape class", SHAPE_CLASSES)]] | None = None
    values: Names[Annotated[str, _one_of("value class", classes_for("float32"))]] | None = None
    layouts: Names[Annotated[str, _one_of("layout", LAYOUTS)]] | None = None


class _Waiver(_Keys):
    op: str
    reason: Annotated[str, Field(min_length=1)]
    finding: str | None = None
    dtype: Dtype | None = None
    kind: Annotated[str, _one_of("kind", FAILURE_KINDS)] | None = None
    until: date | None = None


class _Suite(_Keys):
    name: str | None = None
    description: str | None = None
    seed: Count | None = None
    rule: AnyRule | None = None
    generate: list[Any] | None = None
    cases: Annotated[list[Any], Field(max_length=MAX_LISTED)] | None = None
    waivers: list[Any] | None = None


Keys = TypeVar("Keys", bound=_Keys)


def _tensor_problem(t: Tensor) -> tuple[str, str] | None:
    """The key at fault and what is wrong with it."""
    stated = [key for key in ("values", "constant", "normal", "fill") if getattr(t, key) is not None]
    if len(stated) > 1 or (t.range and stated and stated[0] in ("values", "constant")):
        return stated[-1], f"give only one of {', '.join([*stated, *['range'] * bool(t.range)])}"
    if t.values is not None and len(t.values) != t.size:
        return "values", f"the shape {list(t.shape)} has {t.size} elements, but {len(t.values)} are given"
    if t.range and not t.range[0] <= t.range[1]:
        return "range", f"expected [low, high], not {list(t.range)}"
    if t.normal and not (math.isfinite(t.normal[0]) and 0 <= t.normal[1] < math.inf):
        return "normal", f"expected [mean, standard deviation], not {list(t.normal)}"
    if t.fill and t.fill not in (*classes_for(t.dtype), *ANY_DTYPE_FILLS):
        return "fill", unknown(f"value class of {t.dtype}", t.fill, [*classes_for(t.dtype), *ANY_DTYPE_FILLS])
    if t.strides is not None and len(t.strides) != t.ndim:
        return "strides", f"expected one stride for each of {t.ndim} dimensions"
    if math.prod(filter(None, t.shape)) >= 2**60:
        return "shape", "too many elements for any array"
    low, high = limits(t.dtype)[:2]
    for key, numbers in (("values", t.values), ("include", t.include), ("constant", [t.constant or 0])):
        for number in () if is_float(t.dtype) else numbers or ():
            if not low <= number <= high or number != int(number):
                return key, f"{t.dtype} cannot hold {number}"
    return None


class _Reader:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.suite = self.read(_Suite, document.data, ())

    def read(self, keys: type[Keys], data: Any, path: Path) -> Keys:
        if not isinstance(data, dict):
            problem = f"expected a mapping with the keys {', '.join(keys.model_fields)}, not {data!r:.60}"
            raise self.document.error(path, problem)
        try:
            return keys.model_validate(data)
        except ValidationError as failure:
            # A misspelt key also makes a required one missing; the misspelling is the cause.
            error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
            if error["type"] in ("extra_forbidden", "invalid_key"):
                problem = unknown("key", error["loc"][-1], keys.model_fields)
            elif error["type"] == "value_error":
                problem = str(error["ctx"]["error"])
            elif error["type"].startswith("date_"):
                problem = f"expected a date such as 2030-06-30, not {error['input']!r:.60}"
            elif error["type"] == "missing":
                problem = "is missing"
            else:
                problem = f"{error['msg'].replace('tuple', 'list').lower()}, not {error['input']!r:.60}"
            raise self.document.error([*path, *error["loc"]], problem) from None

    def each(self, read: Callable[[Any, Path], T], items: list[Any] | None, path: Path) -> list[T]:
        return [read(item, [*path, at]) for at, item in enumerate(items or ())]

    def tensor(self, data: Any, path: Path) -> Tensor:
        tensor = Tensor(**dict(self.read(_Tensor, data, path)))
        if fault := _tensor_problem(tensor):
            raise self.document.error([*path, fault[0]], fault[1])
        return tensor

    def input(self, data: Any, path: Path) -> Input:
        if isinstance(data, list):
            return tuple(self.each(self.tensor, data, path))
        return None if data is None else self.tensor(data, path)

    def earlier(self, data: Any, now: Any, path: Path) -> Any:
        """An earlier call or one of its inputs. A bare shape stands for the tensor `now` in that shape."""
        if isinstance(now, Tensor):
            if isinstance(data, dict):
                tensor = self.tensor(data, path)
            else:
                tensor = now.resized(self.tensor({"dtype": now.dtype, "shape": data}, path).shape)
            fixed = [] if now.dynamic is None else [at for at in range(now.ndim) if at not in now.dynamic]
            if (tensor.dtype, tensor.ndim) != (now.dtype, now.ndim) or any(
                tensor.shape[at] != now.shape[at] for at in fixed
            ):
                raise self.document.error(
                    path, "the calls of a sequence must share dtypes, ranks and fixed axes"
                )
            return replace(tensor, dynamic=now.dynamic)
        if now is None and data is None:
            return None
        if now is None or not isinstance(data, list) or len(data) != len(now):
            raise self.document.error(path, "expected a shape for each input of the case")
        return tuple(self.earlier(*pair, [*path, at]) for at, pair in enumerate(zip(data, now, strict=True)))

    def calls_before(self, given: _Case, inputs: Inputs, path: Path) -> tuple[Inputs, ...]:
        def call(data: list[Any], path: Path) -> Any:
            only_shape = len(inputs) == 1 and all(isinstance(n, int) for n in data)
            return self.earlier([data] if only_shape else data, inputs, path)

        if given.before and given.mode == "static":
            raise self.document.error([*path, "before"], "only a dynamic case has earlier calls")
        return tuple(self.each(call, given.before, [*path, "before"]))

    def case(self, data: Any, path: Path) -> Case:
        given = self.read(_Case, data, path)
        op = given.op.strip().lower()
        if op not in specs() and not given.excuse:
            raise self.document.error([*path, "op"], unknown("operator", given.op, specs()))
        inputs = tuple(self.each(self.input, given.inputs, [*path, "inputs"]))
        settled = {
            "op": op,
            "inputs": inputs,
            "attrs": decode(given.attrs or {}),
            "mode": given.mode or ("dynamic" if given.before else "static"),
            "before": self.calls_before(given, inputs, path),
            "rule": given.rule or self.suite.rule,
            "source": given.source or f"{self.document.filename}: case {int(path[-1]) + 1}",
        }
        case = Case(**{**dict(given), **settled})
        if not case.excuse:
            self.check_calls(case, path)
        return case

    def check_calls(self, case: Case, path: Path) -> None:
        spec = specs()[case.op]
        for name in case.attrs:
            if name not in spec.attrs:
                raise self.document.error(
                    [*path, "attrs", name], unknown(f"attribute of {case.op}", name, spec.attrs)
                )
        calls = [(inputs, [*path, "before", at]) for at, inputs in enumerate(case.before)]
        for inputs, place in calls if case.invalid else [(case.inputs, [*path]), *calls]:
            try:
                spec.check(inputs, case.attrs)
            except InvalidCallError as error:
                raise self.document.error(
                    place, f"{error}. If it is to be refused, add `invalid: true`"
                ) from None
            except NotCoveredError:
                pass  # counted as unsupported when it runs

    def generate(self, data: Any, path: Path) -> Generate:
        given = self.read(_Generate, data, path)
        keys: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in given if v is not None}
        filters: dict[str, Any] = {
            side: keys.pop(side) for side in ("shapes", "values", "layouts") if side in keys
        }
        return Generate(**{"ops": tuple(specs()), "rule": self.suite.rule, **keys}, filters=filters)

    def waiver(self, data: Any, path: Path) -> dict[str, Any]:
        return self.read(_Waiver, data, path).model_dump(mode="json", exclude_none=True)


def read_suite(document: Document, default_name: str) -> Suite:
    reader = _Reader(document)
    given = reader.suite
    if not (given.generate or given.cases or given.waivers):
        raise document.error((), "the suite has nothing under `generate` or `cases`")
    return Suite(
        given.name or default_name,
        given.seed,
        reader.each(reader.generate, given.generate, ["generate"]),
        reader.each(reader.case, given.cases, ["cases"]),
        reader.each(reader.waiver, given.waivers, ["waivers"]),
    )
