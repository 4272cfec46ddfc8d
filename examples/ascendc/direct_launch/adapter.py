"""Tests relu.cpp, whose kernel is launched directly: farm run --lib examples/ascendc/direct_launch"""

from pathlib import Path

from ascendc.direct import Output, configure, last_report, load

__all__ = ["configure", "last_report", "run"]

launch_relu = load(Path(__file__).with_name("relu.cpp"), "launch_relu")


def run(op, inputs, attrs):
    [x] = inputs
    if op != "relu" or x.dtype != "float32":
        raise NotImplementedError("only relu in float32")
    return launch_relu(None, x, Output(x.dtype, x.shape), x.size)
