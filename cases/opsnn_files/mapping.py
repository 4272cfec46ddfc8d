"""From a listed case to a case of one of our operators, or to the reason why there is none."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from math import prod

from cases.case import Case
from cases.catalogue import specs
from cases.dtypes import ARRAY_DTYPES
from cases.errors import InvalidCallError, NotCoveredError
from cases.opsnn_files.binding import Api, api_named, plain_name
from cases.opsnn_files.entry import Entry, ListedOutput
from cases.opsnn_files.language import MappedCall, choice, unsupported
from cases.opsnn_files.pytorch_names import pytorch_functions
from cases.opsnn_files.pytorch_signature import PytorchFunction
from cases.rule import Rule
from cases.shapes import Output
from cases.statuses import SkipReason
from cases.tensor import Inputs, Tensor, tensors_of

BAD_ARGUMENTS = "arguments that do not fit"
_CUBE_MATH = (None, "hf32", "float16", "hf32", None)  # 1 lets a 910B lower float32 to HF32
_HF32_IMPL_MODE = 0x40


def case_for(entry: Entry, source: str) -> Case:
    """By the first reading of its names that gives a case to run. If none does, the first one says why."""
    mapping = api_named(entry.api)
    readings: Iterable[Api | PytorchFunction] = chain(
        [mapping] if mapping else [], pytorch_functions(entry, is_mapped=bool(mapping))
    )
    refused = []
    for api in readings:
        attributes = dict(entry.attributes)
        case = _case_by(api, entry, source)
        if not case.skip_reason:
            return case
        refused.append(case)
        entry.attributes = attributes
    return refused[0] if refused else _case_by(None, entry, source)


def _case_by(api: Api | PytorchFunction | None, entry: Entry, source: str) -> Case:
    """A case that is not run keeps its tensors, so that reports can still tell its size."""
    op, inputs, attrs = entry.api, _listed_tensors(entry), {}
    mode, precision, rule, skip_reason = "static", None, entry.rule, entry.skip_reason
    unmapped = entry.blocked_formats
    try:
        if api is None:
            unsupported(f"operator {entry.api}")
        mode, precision = working_settings(entry)
        try:
            call = api.call(entry)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            if "NoneType" in str(error) and None in entry.arguments:
                unsupported(f"{entry.api} without an input that it needs")
            unsupported(f"{BAD_ARGUMENTS} {entry.api} ({error})")
        if call.blocked_format:
            unmapped.remove(call.blocked_format)
        if unmapped:
            unsupported(unmapped[0])
        op, inputs, attrs = call.op, _checked_inputs(call, entry), call.attrs
        rule = _rule_by_output(entry, call, _inferred_outputs(call))
    except NotCoveredError as reason:
        skip_reason = skip_reason or SkipReason.unsupported(
            f"format {unmapped[0][:40]}" if unmapped else str(reason)
        )
    if precision and not any(tensor.dtype == "float32" for tensor in tensors_of(inputs)):
        precision = None
    return Case(
        op,
        inputs,
        attrs,
        entry.seed,
        mode,
        rule=rule,
        precision=precision,
        name=entry.name,
        source=source,
        skip_reason=skip_reason,
    )


def _listed_tensors(entry: Entry) -> Inputs:
    return tuple(
        tuple(filter(None, item)) if isinstance(item, tuple) else item
        for item in entry.arguments
        if isinstance(item, Tensor | tuple)
    )


def working_settings(entry: Entry) -> tuple[str, str | None]:
    """Remove the attributes that say how to run, not what to compute: the mode and the working precision."""
    mode, precision = "static", None
    for name, value in list(entry.attributes.items()):
        match plain_name(name):
            case "dynamicshape":
                mode = "dynamic" if value else mode
            case "cubemathtype":
                precision = choice(name, value, _CUBE_MATH) or precision
            case "enablehf32":
                precision = "hf32" if value else precision
            case "opimplmode":
                precision = "hf32" if value == _HF32_IMPL_MODE else precision
            case _:
                continue
        del entry.attributes[name]
    return mode, precision


def _checked_inputs(call: MappedCall, entry: Entry) -> Inputs:
    for item in call.inputs:
        if item is not None and not all(
            isinstance(t, Tensor) for t in (item if type(item) is tuple else [item])
        ):
            unsupported(f"{BAD_ARGUMENTS} {entry.api} (a tensor is expected)")
    if any(isinstance(value, Tensor | tuple) for value in call.attrs.values()):
        unsupported(f"{BAD_ARGUMENTS} {entry.api} (a number or a list of numbers is expected)")
    return call.inputs


def _inferred_outputs(call: MappedCall) -> Sequence[Output]:
    spec = specs().get(call.op) or unsupported(f"operator {call.op}")
    for tensor in tensors_of(call.inputs):
        if tensor.dtype not in ARRAY_DTYPES:
            unsupported(f"dtype {tensor.dtype}")
    try:
        return spec.check(call.inputs, call.attrs)
    except InvalidCallError as problem:
        unsupported(f"not a call that {call.op} allows: {problem}")


def _rule_by_output(entry: Entry, call: MappedCall, ours: Sequence[Output]) -> Rule | None:
    """Check that our operator gives every output that the file lists, and pass each one's rule on."""
    if call.result_dtype:
        _check_output(ListedOutput(call.result_dtype, None), ours[0], f"output 1 of {entry.api}", True)
    order = range(len(entry.outputs)) if call.order is None else call.order
    rules: list[Rule | None] = [None] * len(ours)
    for position, listed in enumerate(entry.outputs):
        own = order[position] if position < len(order) else len(ours)
        if listed is None or own is None:
            continue
        if own >= len(ours):
            unsupported(f"output {position + 1} of {entry.api}")
        _check_output(listed, ours[own], f"output {position + 1} of {entry.api}", position == 0)
        rules[own] = None if listed.rule == entry.rule else listed.rule
    return replace(entry.rule, outputs=tuple(rules)) if entry.rule and any(rules) else entry.rule


def _check_output(listed: ListedOutput, ours: Output, label: str, is_main: bool) -> None:
    """Shapes may differ in the order of axes or in axes of one. Integers and statistics may be wider."""
    if listed.shape is not None and ours.shape is not None and prod(listed.shape) != prod(ours.shape):
        unsupported(f"{label} listed with a shape that its inputs do not give")
    if listed.dtype != ours.dtype:
        is_index = (listed.dtype, ours.dtype) == ("int32", "int64")
        is_statistic = not is_main and listed.dtype in ("float16", "bfloat16") and ours.dtype == "float32"
        if not (is_index or is_statistic):
            unsupported(f"{label} in {listed.dtype}, where its inputs give {ours.dtype}")
