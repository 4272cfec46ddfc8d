"""TTK's CSV case files: one call a row, of a kernel, an aclnn API or a torch function."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

from cases.case import Case
from cases.errors import NoSuiteError, SuiteError
from cases.goldens.ttk_scripts import ttk_golden
from cases.opsnn_files.entry import Entry, ListedOutput
from cases.opsnn_files.literals import parse_literal, quoted
from cases.opsnn_files.mapping import case_for
from cases.opsnn_files.recipes import (
    IMAGINARY_NUMBERS,
    dtype_named,
    has_imaginary_part,
    number_from,
    shape_from,
    tolerance_from,
    uniform,
)
from cases.opsnn_files.scripted import scripted_case
from cases.opsnn_files.table import NAME_COLUMN, Table
from cases.opsnn_files.ttk_cells import Operand, is_pair, is_shape, is_word, members, operands_from, spread
from cases.rule import Rule
from cases.statuses import SkipReason
from cases.tensor import Shape, Tensor

T = TypeVar("T")

_DATA_FILES = ("manual_input_binaries", "manual_golden_binaries", "manual_tensor_binaries")
_COLUMNS = (
    *(NAME_COLUMN, "op_name", "api_name", "attributes", "is_enabled", "input_data_ranges"),
    *("precision_tolerances", "absolute_precision", "output_shape_unknown_indexes", "output_inplace_indexes"),
    *("input_shapes", "input_dtypes", "input_formats", "output_shapes", "output_dtypes"),
    *("tensor_view_shapes", "tensor_dtypes", "tensor_formats", "tensor_view_strides", "tensor_view_offsets"),
    *("output_tensor_indexes", *_DATA_FILES),
)
_NUMBER_COLUMNS = ("attributes", "input_data_ranges", "scalar_data_ranges")
_OPERAND_COLUMN = re.compile("_(shape|dtype)s$")
_MEASURED = re.compile("perf_|^(dyn_|cst_|bin_)?precision$")
_INFERRED_SHAPE = re.compile(r"\b(ELEWISE|REDUCE)\b|-[12]\b", re.IGNORECASE)
_SWITCH = dict.fromkeys(("1", "1.0", "true", "yes"), True) | dict.fromkeys(("0", "0.0", "false", "no"), False)

_DECIMAL_COMMA = re.compile(r"\d+,\d+([eE][-+]?\d+)?")
_DEFAULT_RANGE = (-2, 2)


def read_ttk(text: str, filename: str, *, results_too: bool = True) -> list[Case]:
    """One case for each row. A file of results repeats the cases of another file."""
    table = Table.find(text, _COLUMNS)
    if table is None or not any(map(_OPERAND_COLUMN.search, table.header)):
        raise NoSuiteError("no TTK case file: no header has `testcase_name` and shapes or dtypes", filename)
    if not results_too and "precision_status" in table.header and any(map(_MEASURED.search, table.header)):
        raise NoSuiteError("TTK's results: name the file to run its cases", filename)
    table.check_header(_COLUMNS, filename)
    if "op_name" not in table.header and "api_name" not in table.header:
        raise SuiteError("the header has neither 'op_name' nor 'api_name'", filename, table.header_line)
    cases = []
    for line, cells in table.rows(filename):
        try:
            entry = _Row(cells, table.header).entry(f"line {line}")
        except ValueError as problem:
            raise SuiteError(str(problem), filename, line) from None
        golden = ttk_golden(entry.api)
        cases.append(scripted_case(entry, golden, filename) if golden else case_for(entry, filename))
    return cases


class _Row:
    def __init__(self, cells: dict[str, str], header: list[str]) -> None:
        self.cells, self.header = cells, header

    def entry(self, fallback_name: str) -> Entry:
        api = self.cells.get("op_name") or self.cells.get("api_name")
        if not api:
            raise ValueError("the row gives no operator in 'op_name' or 'api_name'")
        entry = Entry(api, self.cells.get(NAME_COLUMN, fallback_name), is_kernel="op_name" in self.cells)
        switch = self.cells.get("is_enabled", "1")
        if switch.lower() not in _SWITCH:
            raise ValueError(f"column 'is_enabled': {quoted(switch)} is neither true nor false")
        if not _SWITCH[switch.lower()]:
            entry.skip_reason = SkipReason.skipped("disabled in its file")
        if any(self.read(column, bool) for column in _DATA_FILES):
            entry.refuse("tensors read from binary files")
        for column in _NUMBER_COLUMNS:
            if has_imaginary_part(self.cells.get(column)):
                entry.refuse(IMAGINARY_NUMBERS)
                del self.cells[column]
        entry.attributes = self.read("attributes", _attributes)
        if entry.is_kernel:
            self._add_kernel_operands(entry)
        else:
            self._add_api_operands(entry)
        return entry

    def read(self, column: str, convert: Callable[[Any], T]) -> T:
        """Convert a cell's literal, which is None for an empty cell."""
        text = self.cells.get(column, "None")
        if _DECIMAL_COMMA.fullmatch(text) and column == "absolute_precision":
            text = text.replace(",", ".")
        try:
            return convert(parse_literal(text, bare_words=column.endswith(("_dtypes", "_formats"))))
        except ValueError as problem:
            reason = problem if column in self.cells else "it is empty or missing"
            raise ValueError(f"column {column!r}: {reason}") from None

    def each(
        self,
        column: str,
        operands: list[Operand],
        is_item: Callable[[Any], bool],
        convert: Callable[[Any], T],
    ) -> list[T]:
        """One converted item of a cell for each tensor."""
        return self.read(column, lambda cell: [convert(item) for item in spread(cell, operands, is_item)])

    def _input_shapes(self, column: str) -> list[Operand]:
        """An operator with no inputs has an empty cell."""
        return self.read(
            column, lambda cell: [] if cell is None and column in self.header else operands_from(cell)
        )

    def _output_shapes(self, inputs: list[Operand]) -> tuple[list[Operand], Collection[int]]:
        """And the positions of those that are unknown: empty, with -1 or -2, or a word such as ELEWISE."""
        text = self.cells.get("output_shapes", "None")
        if text != "None" and not _INFERRED_SHAPE.search(text):
            return self.read("output_shapes", operands_from), self.read(
                "output_shape_unknown_indexes", _indexes
            )
        count = self.read("output_dtypes", lambda cell: len(cell) if isinstance(cell, tuple) else 1)
        shapes = set(members(inputs)) - {None}
        if text.strip("()[],'\" ").upper() == "ELEWISE" and len(shapes) == 1:
            return [shapes.pop()] * count, ()
        return [()] * count, range(count)

    def _add_kernel_operands(self, entry: Entry) -> None:
        inputs = self._input_shapes("input_shapes")
        entry.arguments = _regrouped(self._tensors(entry, inputs, "input"), inputs)
        outputs, unknown = self._output_shapes(inputs)
        dtypes = self._dtypes("output_dtypes", outputs)
        formats = self.each("output_formats", outputs, is_word, lambda item: item and str(item).upper())
        listed = [
            None
            if shape is None
            else ListedOutput(dtype, None if index in unknown else shape, format=formats[index])
            for index, (dtype, shape) in enumerate(zip(dtypes, members(outputs), strict=True))
        ]
        self._add_outputs(entry, listed, outputs)

    def _add_api_operands(self, entry: Entry) -> None:
        """Inputs and outputs stand together, in the order of the API."""
        operands = self._input_shapes("tensor_view_shapes")
        strides = self.each("tensor_view_strides", operands, is_shape, lambda item: shape_from(item or ()))
        offsets = self.each("tensor_view_offsets", operands, is_word, lambda item: shape_from([item or 0])[0])
        views = map(_view, self._tensors(entry, operands, "tensor"), strides, offsets)
        grouped = _regrouped(list(views), operands)
        written = self.read("output_tensor_indexes", _indexes)
        is_in_place = entry.api.startswith("aclnnInplace")
        if operands and entry.api.startswith("aclnn") and not written:
            written = [0 if is_in_place else len(operands) - 1]
        if not all(-len(operands) <= index < len(operands) for index in written):
            raise ValueError(f"column 'output_tensor_indexes': the row has only {len(operands)} tensors")
        written = [index % len(operands) for index in written]
        in_place = [*self.read("output_inplace_indexes", _indexes), *[0] * is_in_place]
        entry.arguments = [item for i, item in enumerate(grouped) if i not in written or i in in_place]
        if not entry.attributes:
            entry.arguments += self._scalars(entry)
        tensors = [
            t for i in written for t in (grouped[i] if isinstance(grouped[i], tuple) else [grouped[i]])
        ]
        listed = [tensor and ListedOutput(tensor.dtype, tensor.shape) for tensor in tensors]
        self._add_outputs(entry, listed, [operands[index] for index in written])

    def _scalars(self, entry: Entry) -> list[Any]:
        """Those that `attributes` does not give are drawn from their ranges."""
        dtypes = self.read(
            "scalar_dtypes", lambda cell: cell if isinstance(cell, tuple) else [cell] * bool(cell)
        )
        operands: list[Operand] = [[()] * len(one) if isinstance(one, tuple) else () for one in dtypes]
        ranges = self.each("scalar_data_ranges", operands, is_pair, _range)
        pairs = zip(self._dtypes("scalar_dtypes", operands), ranges, strict=True)
        drawn = _regrouped([entry.number(uniform(dtype, (), *ends)) for dtype, ends in pairs], operands)
        return [_with_lists(one) for one in drawn]

    def _dtypes(self, column: str, operands: list[Operand]) -> list[str]:
        def names(cell: Any) -> list[str]:
            pairs = zip(spread(cell, operands, is_word), members(operands), strict=True)
            return ["" if shape is None else dtype_named(item) for item, shape in pairs]

        return self.read(column, names)

    def _tensors(self, entry: Entry, operands: list[Operand], prefix: str) -> list[Tensor | None]:
        shapes = list(members(operands))
        dtypes = self._dtypes(f"{prefix}_dtypes", operands)
        ranges = self.each("input_data_ranges", operands, is_pair, _range)
        formats = self.each(f"{prefix}_formats", operands, is_word, lambda item: str(item or "ND").upper())
        entry.formats = ["ND" if shape is None else name for name, shape in zip(formats, shapes, strict=True)]
        entry.layout = next((name for name in entry.formats if name != "ND"), "ND")
        return [
            None if shape is None else uniform(dtype, shape, *ends)
            for dtype, shape, ends in zip(dtypes, shapes, ranges, strict=True)
        ]

    def _add_outputs(self, entry: Entry, listed: list[ListedOutput | None], operands: list[Operand]) -> None:
        operands = operands or [()]  # a torch function's row may list no output, and still has a tolerance
        relative = self.each("precision_tolerances", operands, is_pair, _relative_tolerance)
        absolute = self.each("absolute_precision", operands, is_word, _absolute_tolerance)
        rules = [Rule("close", first | second) for first, second in zip(relative, absolute, strict=True)]
        entry.rule = rules[0]
        entry.outputs = [out and out._replace(rule=rule) for out, rule in zip(listed, rules, strict=False)]


def _regrouped(tensors: list[Any], operands: list[Operand]) -> list[Any]:
    rest = iter(tensors)
    return [tuple(islice(rest, len(each))) if isinstance(each, list) else next(rest) for each in operands]


def _view(tensor: Tensor | None, strides: Shape, offset: int) -> Tensor | None:
    if tensor and strides and len(strides) != tensor.ndim:
        raise ValueError(f"column 'tensor_view_strides': {strides} does not fit the shape {tensor.shape}")
    return tensor and replace(tensor, strides=strides or None, offset=offset)


def _attributes(cell: Any) -> dict[str, Any]:
    if not isinstance(cell, dict | None):
        raise ValueError(f"{quoted(cell)} is not a dict, such as {{'axis': 1}}")
    return {name: _with_lists(value) for name, value in (cell or {}).items() if name[:1] not in ("#", "@")}


def _with_lists(value: Any) -> Any:
    return [_with_lists(item) for item in value] if isinstance(value, tuple) else value


def _indexes(cell: Any) -> list[int]:
    indexes = [item for item in (cell if isinstance(cell, tuple) else [cell]) if item is not None]
    if not all(type(index) is int for index in indexes):
        raise ValueError(f"{quoted(cell)} is not a tuple of positions")
    return indexes


def _range(item: Any) -> list[int | float]:
    """Two ends, then values that must appear."""
    if item is None or item == ():
        return list(_DEFAULT_RANGE)
    if not isinstance(item, tuple) or len(item) < 2:
        raise ValueError(f"{quoted(item)} is not a range, such as (-1, 1)")
    ends = [default if end is None else end for end, default in zip(item, _DEFAULT_RANGE, strict=False)]
    return [number_from(value) for value in (*ends, *item[2:]) if value is not None]


def _relative_tolerance(item: Any) -> dict[str, float]:
    if not isinstance(item, tuple | None):
        raise ValueError(f"{quoted(item)} is not a pair (rtol, ptol)")
    pairs = zip(("rtol", "ptol"), item or (), strict=False)
    return {name: tolerance_from(value) for name, value in pairs if value is not None}


def _absolute_tolerance(item: Any) -> dict[str, float]:
    return {} if item is None or item == () else {"atol": tolerance_from(item)}
