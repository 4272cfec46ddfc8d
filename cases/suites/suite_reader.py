"""Reading a YAML or JSON suite, with the checks that span several keys."""

import math
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from pydantic import (
    ValidationError,
)

from cases.case import Case
from cases.catalogue import operators, specs
from cases.cells.cell import Destination
from cases.cells.values import ANY_DTYPE_FILLS, classes_for
from cases.conventions import PYTORCH
from cases.dtypes import COMPLEX, is_float, limits
from cases.errors import InvalidCallError, NotCoveredError, SuiteError, unknown
from cases.explaining.conditions import Condition
from cases.generating.destinations import overwritten_input
from cases.generating.inputs import make_inputs
from cases.generating.simpler import NO_VALUES
from cases.goldens.ttk_scripts import ttk_golden
from cases.judging.expectation import expect
from cases.statuses import SkipReason, Status
from cases.strict_json import decode
from cases.suites.document import Document, Path
from cases.suites.suite import Generate, Suite
from cases.suites.suite_format import CaseKeys, GenerateKeys, Keys, SuiteKeys, TensorKeys, WaiverKeys
from cases.suites.tensor_files import TensorFiles
from cases.tensor import Input, Inputs, Tensor

K = TypeVar("K", bound=Keys)
T = TypeVar("T")
_WORTH_COMPUTING = 1_000_000  # elements, while a suite is read


def _tensor_problem(t: Tensor) -> tuple[str, str] | None:
    """The key at fault and what is wrong with it."""
    t = replace(t, dtype=COMPLEX[t.dtype]) if t.dtype in COMPLEX else t
    stated = [key for key in ("values", "constant", "normal", "fill", "saved") if getattr(t, key) is not None]
    if len(stated) > 1 or (t.range and stated and stated[0] in ("values", "constant", "saved")):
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
    if t.dynamic and max(t.dynamic) >= t.ndim:
        return "dynamic", f"the shape {list(t.shape)} has no axis {max(t.dynamic)}"
    if math.prod(filter(None, t.shape)) >= 2**60:
        return "shape", "too many elements for any array"
    low, high = limits(t.dtype)[:2]
    for key, numbers in (("values", t.values), ("include", t.include), ("constant", [t.constant or 0])):
        for number in () if is_float(t.dtype) else numbers or ():
            if not low <= number <= high or number != int(number):
                return key, f"{t.dtype} cannot hold {number}"
    return None


def _is_stated(tensor: Tensor) -> bool:
    return not tensor.size or tensor.values is not None or tensor.constant is not None or bool(tensor.saved)


def _is_legal(case: Case) -> bool:
    """Values can make a call invalid too, as an index out of range does. Only the reference sees those."""
    if case.inferred[1] is not None:
        return False
    if case.cost + sum(tensor.storage for tensor in case.tensors) > _WORTH_COMPUTING:
        return all(is_float(tensor.dtype) for tensor in case.tensors)
    return bool(expect(replace(case, invalid=False), make_inputs(case)).expected)


class _Reader:
    def __init__(self, document: Document, files: TensorFiles) -> None:
        self.files = files
        self.document = document
        self.suite = self.read(SuiteKeys, document.data, ())

    def read(self, keys: type[K], data: Any, path: Path) -> K:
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
        given = vars(self.read(TensorKeys, data, path))
        if file := given.pop("file"):
            if others := sorted(NO_VALUES.keys() & data.keys()):
                raise self.document.error([*path, others[0]], f"give only one of file, {others[0]}")
            try:
                given |= self.files.fields(file, given["dtype"], given["shape"])
            except ValueError as problem:
                raise self.document.error([*path, "file"], str(problem)) from None
        for key in ("dtype", "shape"):
            if given[key] is None:
                raise self.document.error([*path, key], "is missing")
        tensor = Tensor(**given)
        if fault := _tensor_problem(tensor):
            raise self.document.error([*path, fault[0]], fault[1])
        return tensor

    def optional_tensor(self, data: Any, path: Path) -> Tensor | None:
        return None if data is None else self.tensor(data, path)

    def expected(self, data: Any, path: Path) -> Tensor:
        tensor = self.tensor(data, path)
        if not _is_stated(tensor):
            raise self.document.error(path, "an expected output needs a `file`, `values` or a `constant`")
        return tensor

    def input(self, data: Any, path: Path) -> Input:
        if isinstance(data, list):
            return tuple(self.each(self.tensor, data, path))
        return self.optional_tensor(data, path)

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

    def calls_before(self, given: CaseKeys, inputs: Inputs, path: Path) -> tuple[Inputs, ...]:
        def call(data: list[Any], path: Path) -> Any:
            only_shape = len(inputs) == 1 and all(isinstance(n, int) for n in data)
            return self.earlier([data] if only_shape else data, inputs, path)

        if given.before and given.mode == "static":
            raise self.document.error([*path, "before"], "only a dynamic case has earlier calls")
        return tuple(self.each(call, given.before, [*path, "before"]))

    def case(self, data: Any, path: Path) -> Case:
        given = self.read(CaseKeys, data, path)
        op = given.op.strip().lower()
        if given.outputs or (given.expected and op not in specs()):
            op = given.op.strip()
        elif op not in specs() and not given.excuse:
            raise self.document.error([*path, "op"], unknown("operator", given.op, specs()))
        inputs = tuple(self.each(self.input, given.inputs, [*path, "inputs"]))
        settled = {
            "op": op,
            "inputs": inputs,
            "expected": tuple(self.each(self.expected, given.expected, [*path, "expected"])),
            "outputs": tuple(self.each(self.optional_tensor, given.outputs, [*path, "outputs"])),
            "attrs": decode(given.attrs or {}),
            "mode": given.mode or ("dynamic" if given.before else "static"),
            "before": self.calls_before(given, inputs, path),
            "chip": given.chip and given.chip.strip().lower(),
            "rule": given.rule or self.suite.rule,
            "conventions": given.conventions or PYTORCH,
            "source": given.source or f"{self.document.filename}: case {int(path[1]) + 1}",
            "then": None if given.then is None else self.later_case(given.then, [*path, "then"]),
            "skip_reason": given.excuse and SkipReason(Status(given.excuse[0]), given.excuse[1]),
        }
        fields = vars(given) | settled
        del fields["excuse"]
        case = Case(**fields)
        if not case.skip_reason:
            self.check_calls(case, path)
        return case

    def later_case(self, data: dict[str, Any], path: Path) -> Case:
        for key in ("then", "repeat"):
            if key in data:
                raise self.document.error([*path, key], f"the case under `then` cannot have a `{key}` itself")
        return self.case(data, path)

    def check_listed_outputs(self, case: Case, path: Path) -> None:
        if case.invalid or (case.expected and case.outputs):
            raise self.document.error(path, "give only one of expected, outputs, invalid")
        if case.outputs and not ttk_golden(case.op):
            problem = f"did you mean `expected`? `outputs` needs --spec with the TTK script of {case.op}"
            raise self.document.error([*path, "outputs"], problem)

    def check_calls(self, case: Case, path: Path) -> None:
        if case.into == Destination.INPUT and case.inferred[0] and overwritten_input(case) is None:
            problem = "a call in place needs a data input with the first output's dtype and shape"
            raise self.document.error([*path, "into"], problem)
        if case.listed_outputs:
            self.check_listed_outputs(case, path)
            return
        spec = specs()[case.op]
        for name in case.attrs:
            if name not in spec.attrs:
                raise self.document.error(
                    [*path, "attrs", name], unknown(f"attribute of {case.op}", name, spec.attrs)
                )
        if case.invalid and _is_legal(case):
            raise self.document.error(
                [*path, "invalid"], "this call is legal, so no library should refuse it: remove `invalid`"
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
        given = self.read(GenerateKeys, data, path)
        keys: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in given if v is not None}
        filters: dict[str, Any] = {
            side: keys.pop(side) for side in ("shapes", "values", "layouts", "style") if side in keys
        }
        return Generate(**{"ops": tuple(operators()), "rule": self.suite.rule, **keys}, filters=filters)

    def waiver(self, data: Any, path: Path) -> dict[str, Any]:
        """`when` stays as it was typed, for reports. `clauses` is what it means."""
        given = self.read(WaiverKeys, data, path)
        entry = given.model_dump(mode="json", exclude_none=True)
        if given.when is not None:
            try:
                condition = Condition.parse(given.when)
                if matching := [spec for name, spec in specs().items() if fnmatchcase(name, given.op)]:
                    condition.check_arguments(matching)
            except SuiteError as error:
                raise self.document.error([*path, "when"], error.problem) from None
            entry["clauses"] = condition.to_json()
        return entry


def read_suite(document: Document, default_name: str, files: TensorFiles) -> Suite:
    reader = _Reader(document, files)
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
