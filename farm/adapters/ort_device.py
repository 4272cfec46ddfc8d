"""Runs an onnxruntime session on a card, so that the result says something about the card alone."""

from __future__ import annotations

import os
from time import perf_counter_ns
from typing import Any, NamedTuple

import numpy as np
import onnxruntime

# By the kind of `--device`: its provider, and onnxruntime's name for its memory.
DEVICES = {"cuda": ("CUDAExecutionProvider", "cuda"), "npu": ("CANNExecutionProvider", "cann")}
_FIRST_WITH_USE_TF32 = (1, 18)


class Device(NamedTuple):
    kind: str
    number: int
    # The lower working precision that the library has declared, if any.
    precision: str | None

    def provider(self) -> tuple[str, dict[str, Any]]:
        """By default CUDA's uses TF32, and CANN's computes float32 operators in float16."""
        options: dict[str, Any] = {"device_id": self.number}
        if self.kind == "npu":
            is_float16 = self.precision == "float16"
            options["precision_mode"] = "force_fp16" if is_float16 else "must_keep_origin_dtype"
            options["op_select_impl_mode"] = "high_performance" if self.precision else "high_precision"
        elif self.kind == "cuda":
            uses_tf32 = self.precision in ("tf32", "float16", "bfloat16")
            if tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= _FIRST_WITH_USE_TF32:
                options["use_tf32"] = int(uses_tf32)
            elif not uses_tf32:
                os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
        return DEVICES[self.kind][0], options

    def run(self, session: Any, outputs: list[str], inputs: dict[str, Any]) -> tuple[list[Any], float]:
        """The outputs, and the microseconds that the call took without its transfers."""
        memory, binding = DEVICES[self.kind][1], session.io_binding()
        sent = {name: np.array(array, order="C") for name, array in inputs.items()}
        on_device = {
            name: onnxruntime.OrtValue.ortvalue_from_numpy(array, memory, self.number)
            for name, array in sent.items()
        }
        for name, value in on_device.items():
            binding.bind_ortvalue_input(name, value)
        for name in outputs:
            binding.bind_output(name, memory, self.number)
        binding.synchronize_inputs()
        start = perf_counter_ns()
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        wall_us = (perf_counter_ns() - start) / 1e3
        # What the call wrote to its inputs goes back to the arrays, where the farm looks for it.
        for name, value in on_device.items():
            inputs[name][...] = value.numpy()
        return binding.copy_outputs_to_cpu(), wall_us
