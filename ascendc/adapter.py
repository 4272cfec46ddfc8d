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
from ascendc.host.planning import Array, Plan
from ascendc.operator import Operator
from ascendc.project.manifest import Manifest
from ascendc.project.requests import Action, NotBuiltError, OperatorCall, Request
from ascendc.stand_ins import timed_on_stand_ins
from ascendc.toolchain import CompileError, find_compiler
from npu.dtypes import BY_NAME
from opsnn.adapter import MOST_STAND_IN_ELEMENTS
from opsnn.session import configure, forget_last_call, last_report, session, settings

__all__ = ["configure", "last_report", "profile", "run"]

MOST_CHEAP_ELEMENTS = 1 << 20  # up to this size, real values cost so little that none are made up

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
            _build(operator, plan)
    return []


def _build(operator: Operator, plan: Plan) -> None:
    with explained():
        operator.unit(plan.call["variant"], plan.tiling.key).build()


def profile(op: str, signature: Sequence[Any], attrs: Request) -> dict[str, Any]:
    """The report of a call, with no arrays. An operator that values steer gets zeros: `assumed_values`."""
    forget_last_call()
    operator, call = _operator(op), attrs["call"]

    def timed(inputs: Any = None) -> dict[str, Any]:
        if attrs["action"] == Action.BUILD:
            _build(operator, operator.planner.plan(call, inputs, settings().chip))
        else:
            with suppress(npu.HazardError):
                _launch(operator, call, inputs)
        return last_report()

    try:
        return timed_on_stand_ins(timed) if _elements(call) > MOST_CHEAP_ELEMENTS else timed()
    except npu.NeedsValuesError as error:
        return timed(_zeros(call, error)) | {"assumed_values": True}


def _elements(call: OperatorCall) -> int:
    return sum(math.prod(shape or ()) for operand in call["inputs"] for _, shape in operand["tensors"])


def _zeros(call: OperatorCall, cause: Exception) -> Any:
    sourced = {operand["source"]: operand["tensors"] for operand in call["inputs"] if "source" in operand}
    if _elements(call) > MOST_STAND_IN_ELEMENTS:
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
