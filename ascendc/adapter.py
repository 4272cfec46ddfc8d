"""The adapter for a snapshot of operator projects. The farm has put each call in the operator's own terms."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import npu
from ascendc.building.diagnosis import explained
from ascendc.building.sources import Sources
from ascendc.host.planning import Array
from ascendc.operator import Operator
from ascendc.project.manifest import Manifest
from ascendc.project.requests import Action, NotBuiltError, OperatorCall, Request
from ascendc.toolchain import CompileError, find_compiler
from npu.dtypes import BY_NAME
from opsnn.adapter import MOST_STAND_IN_ELEMENTS
from opsnn.session import configure, forget_last_call, last_report, session, settings

__all__ = ["configure", "last_report", "profile", "run"]

_compiler = find_compiler()
_root = Manifest.folder_around(Path(os.environ["NPU_FARM_PROJECT_FOLDER"]))
_manifest = Manifest.read(_root)
_sources = Sources(_root, _manifest.includes)


@cache
def _operator(key: str) -> Operator:
    return Operator(_compiler, _sources, _manifest.operators[key])


def run(op: str, inputs: Sequence[Any], attrs: Request) -> list[Array]:
    forget_last_call()
    operator, action = _operator(op), Action(attrs["action"])
    if action is Action.DESCRIBE:
        return [np.frombuffer(operator.host.description, np.uint8)]
    if action is Action.RUN:
        return _launch(operator, attrs["call"], inputs)
    with suppress(npu.NeedsValuesError):
        plan = operator.planner.plan(attrs["call"], inputs or None, settings().chip)
        if action is Action.BUILD:
            with explained():
                operator.unit(plan.call["variant"], plan.tiling.key).build()
    return []


def profile(op: str, signature: Sequence[Any], attrs: Request) -> dict[str, Any]:
    """The report of a call, with no arrays. An operator that reads values gets zeros: `assumed_values`."""
    forget_last_call()
    try:
        with suppress(npu.HazardError):
            _launch(_operator(op), attrs["call"], None)
    except npu.NeedsValuesError as error:
        with suppress(npu.HazardError):
            _launch(_operator(op), attrs["call"], _zeros(attrs["call"], error))
        return last_report() | {"assumed_values": True}
    return last_report()


def _zeros(call: OperatorCall, cause: Exception) -> Any:
    sourced = {operand["source"]: operand["tensors"] for operand in call["inputs"] if "source" in operand}
    if (
        sum(math.prod(shape or ()) for tensors in sourced.values() for _, shape in tensors)
        > MOST_STAND_IN_ELEMENTS
    ):
        raise NotImplementedError(
            "the operator reads values, and these inputs are too large to make"
        ) from cause
    return {
        source: [np.zeros(shape or (), BY_NAME[dtype].numpy) for dtype, shape in tensors]
        for source, tensors in sourced.items()
    }


def _launch(operator: Operator, call: OperatorCall, inputs: Sequence[Any] | None) -> list[Array]:
    plan = operator.planner.plan(call, inputs, settings().chip)
    try:
        with session(values=inputs is not None) as context:
            results = operator.launch(plan, context.device)
            context.device.raise_hazards(results)
            return results
    except CompileError:  # The farm asks for the build, and gets the error once.
        raise NotBuiltError(operator.unit(call["variant"], plan.tiling.key).key) from None
