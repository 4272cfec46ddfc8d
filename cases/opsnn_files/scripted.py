"""A TTK row whose operator has a golden script: a case in the operator's own terms, with no mapping."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cases.case import Case
from cases.dtypes import NUMPY
from cases.errors import NotCoveredError
from cases.goldens.ttk_scripts import TtkFunction
from cases.opsnn_files.binding import holding
from cases.opsnn_files.entry import Entry, ListedOutput
from cases.opsnn_files.language import unsupported
from cases.opsnn_files.mapping import working_settings
from cases.statuses import SkipReason
from cases.tensor import Tensor, tensors_of


def _in_formats(item: Any, formats: Iterator[str]) -> Any:
    if isinstance(item, tuple):
        return tuple(_in_formats(member, formats) for member in item)
    name = next(formats, "ND")
    return replace(item, format=name) if item and name != "ND" else item


def _described(output: ListedOutput) -> Tensor:
    return Tensor(
        output.dtype, output.shape or (), format=output.format, dynamic=() if output.shape is None else None
    )


def scripted_case(entry: Entry, golden: TtkFunction, source: str) -> Case:
    listed = [output for output in entry.outputs if output]
    outputs = tuple(output and _described(output) for output in entry.outputs)
    inputs, attrs = list(entry.arguments), dict(entry.attributes)
    mode, precision, skip_reason = "static", None, entry.skip_reason
    try:
        mode, precision = working_settings(entry)
        for position, name in enumerate(golden.positional[: len(inputs)] if entry.is_kernel else ()):
            if name in attrs and isinstance(inputs[position], Tensor):
                inputs[position] = holding(inputs[position], attrs.pop(name), name)
        for name in entry.blocked_formats:
            unsupported(f"format {name[:40]}")
        formats = iter(entry.formats)
        inputs = [_in_formats(item, formats) for item in inputs]
        for tensor in tensors_of((*inputs, *outputs)):
            if tensor.dtype not in NUMPY:
                unsupported(f"dtype {tensor.dtype}")
        if not listed:
            unsupported(f"a row of {entry.api} that lists no output")
    except NotCoveredError as reason:
        skip_reason = skip_reason or SkipReason.unsupported(str(reason))
    rule = entry.rule
    if rule and any(one.rule != rule for one in listed):
        rule = replace(rule, outputs=tuple(one.rule for one in listed))
    attrs.pop("dynamic_shape", None)
    return Case(
        entry.api,
        tuple(inputs),
        attrs,
        entry.seed,
        mode,
        rule=rule,
        precision=precision,
        outputs=outputs,
        name=entry.name,
        source=source,
        skip_reason=skip_reason,
    )
