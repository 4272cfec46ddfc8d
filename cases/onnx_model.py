"""An ONNX model as it is sent to a library. Holding one needs no `onnx`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from cases.dtypes import Array

Unless = Literal["empty", "NaN", "Inf"]

_IS: dict[Unless, Callable[[Array], object]] = {
    "empty": lambda array: not array.size,
    "NaN": lambda array: np.isnan(array).any(),
    "Inf": lambda array: np.isinf(array).any(),
}


@dataclass(frozen=True)
class OnnxModel:
    content: bytes
    inputs: Sequence[str]
    # The kinds of input for which ONNX defines another result than ours, each with the reason to give.
    unless: Mapping[Unless, str] = field(default_factory=dict)

    def require_exact_for(self, arrays: Sequence[Array]) -> None:
        for kind, reason in self.unless.items():
            if any(map(_IS[kind], arrays)):
                raise NotImplementedError(reason)
