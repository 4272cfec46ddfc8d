"""The levels and passes of onnxruntime's optimiser, as switches."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

import onnxruntime

# Each level needs those before it.
LEVELS = ("ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL")
_LOGGED = re.compile(r"GraphTransformer (\w+) modified")
# The log names only the pass that applies these rules. onnxruntime ignores the name of one that it lacks.
_RULES = {
    "Level1_RuleBasedTransformer": """EliminateIdentity EliminateSlice UnsqueezeElimination EliminateDropout
        ExpandElimination CastElimination CastChainElimination PreShapeNodeElimination NoopElimination
        DivMulFusion FuseReluClip GemmSumFusion GemmTransposeFusion NotWhereFusion ConvAddFusion ConvMulFusion
        ConvBNFusion Pad_Fusion MatMul_BatchNormalization_Fusion LabelEncoderFusion""",
    "Level2_RuleBasedTransformer": "ClipQuantRewrite ReluQuantRewrite",
}
# These prepare a graph for its kernels at every level, and cannot be switched off.
_ALWAYS_ON = ("EnsureUniqueDQ", "RemoveDuplicateCast", "CastFloat16", "Memcpy")


def passes_in(log: str) -> list[str]:
    """The levels, then the passes that a session's log names, in running order."""
    logged = [name for name in _LOGGED.findall(log) if not name.startswith(_ALWAYS_ON)]
    named = [one for name in logged for one in (name, *_RULES.get(name, "").split())]
    return list(dict.fromkeys([*LEVELS, *named]))


def level_without(off: Collection[str]) -> Any:
    highest = "ORT_DISABLE_ALL"
    for level in LEVELS:
        if level in off:
            break
        highest = level
    return getattr(onnxruntime.GraphOptimizationLevel, highest)
