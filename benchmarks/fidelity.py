"""The cycle model against times measured on a real 910B2 (cann-bench's; they are not part of this project).

python -m benchmarks.fidelity ../shared/data/910b2-timings.csv [--fit]

`--fit` searches the chip's uncertain parameters, and cross-validates by leaving out each operator in turn.
The cube's rows are never fitted to.
"""

import csv
import itertools
import json
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from numpy.typing import NDArray

import npu
import opsnn
from npu import log
from npu.engine.machine import Machine, machine_for

VECTOR_OPERATORS = (
    "sigmoid",
    "gelu",
    "mish",
    "maximum",
    "softmax",
    "swi_glu",
    "rms_norm",
    "group_norm",
    "dynamic_quant",
)
CUBE_OPERATORS = ("quant_matmul", "weight_quant_batch_matmul", "conv_2d", "depthwise_conv_2d")
# Only what has no published figure, or several: all are physical, and hold for every operator.
CANDIDATES = {
    "launch": (3000, 3500, 4000, 4500, 5000, 6000),
    "core_start": (5, 10, 20, 30, 45),
    "vector_startup": (12, 20, 30, 45, 60, 80),
    "unaligned_row": (8, 16, 32, 64, 96, 128),
    "memory_rate": (620, 680, 740, 800, 890),
    "l2_rate": (1200, 1400, 1700, 2100, 2600),
}


class Row(NamedTuple):
    operator: str
    call: tuple[str, list[Any], dict[str, Any]]
    time_us: float


def call_of(
    operator: str, signature: list[Any], attrs: dict[str, Any]
) -> tuple[str, list[Any], dict[str, Any]]:
    match operator:
        case "swi_glu":
            return "swiglu", signature, attrs
        case "rms_norm":
            return operator, signature, {"normalized_shape": signature[1][1], "eps": attrs["epsilon"]}
        case "group_norm":
            return operator, signature, {"num_groups": attrs["num_groups"], "eps": attrs["epsilon"]}
        case "conv_2d":
            return (
                "conv2d",
                signature,
                {"stride": attrs["strides"], "dilation": attrs["dilations"], "padding": attrs["pads"][::2]},
            )
        case "depthwise_conv_2d":
            image, (dtype, (channels, *kernel)), bias = signature
            kept = {name: attrs[name] for name in ("stride", "dilation", "padding", "groups")}
            return "conv2d", [image, (dtype, [channels, 1, *kernel]), bias], kept
        case "quant_matmul":
            a, b, scale, offset, per_token, bias = [*signature, None, None, None][:6]
            return operator, [a, b, scale, offset, bias, per_token], {"output_dtype": attrs["output_dtype"]}
        case "weight_quant_batch_matmul":
            return "weight_quant_matmul", signature, {}
    return operator, signature, attrs


def read_rows(path: Path, operators: tuple[str, ...]) -> Iterator[Row]:
    """The vector operators' rows that took one kernel, and all the rows of the cube's."""
    for row in csv.DictReader(path.read_text().splitlines()):
        operator, one_kernel = row["operator"], "+" not in row["kernels"] and row["kernels"].endswith("*1")
        if operator in operators and (one_kernel or operator in CUBE_OPERATORS):
            shapes, dtypes, attrs = (json.loads(row[name]) for name in ("input_shapes", "dtypes", "attrs"))
            signature = [shape and (dtype, shape) for dtype, shape in zip(itertools.cycle(dtypes), shapes)]
            yield Row(operator, call_of(operator, signature, attrs), float(row["time_us"]))


def instructions_of(row: Row) -> bytes:
    """The call's instruction log, which is the same whatever the chip's costs are."""
    with mock.patch.object(Machine, "flush"):
        opsnn.profile(*row.call)
    return log.take()


def ratios(rows: list[Row], logs: list[bytes], timing: dict[str, Any]) -> NDArray[np.float64]:
    """Modelled time over measured time."""
    chip, times = npu.load_chip({"timing": timing}), []
    for instructions in logs:
        with npu.Device(chip, values=False) as device:
            log.pending.append(instructions)
            machine_for(chip).flush()
        times.append(device.report()["time_us"])
    return np.array([time / row.time_us for time, row in zip(times, rows, strict=True)])


def show(name: str, found: NDArray[np.float64]) -> None:
    median, high = np.percentile(abs(found - 1), [50, 90])
    print(f"{name:28}{len(found):5}{median:8.1%}{high:8.0%}{np.median(found):12.2f}")


def fit(rows: list[Row], logs: list[bytes]) -> None:
    @cache
    def ratios_at(values: tuple[int, ...]) -> NDArray[np.float64]:
        return ratios(rows, logs, dict(zip(CANDIDATES, values, strict=True)))

    def best_for(kept: NDArray[np.bool_]) -> tuple[int, ...]:
        """Changes one parameter at a time. Errors are capped, since some rows time a poor stock kernel."""

        def loss(values: tuple[int, ...]) -> float:
            return float(np.nanmean(np.minimum(abs(np.log(ratios_at(values)[kept])), np.log(1.5))))

        best, before = tuple(choices[2] for choices in CANDIDATES.values()), np.inf
        while loss(best) < before:
            before = loss(best)
            for at, choices in enumerate(CANDIDATES.values()):
                best = min(((*best[:at], value, *best[at + 1 :]) for value in choices), key=loss)
        return best

    operators, held_out = np.array([row.operator for row in rows]), np.zeros(len(rows))
    best = best_for(np.ones(len(rows), bool))
    print(dict(zip(CANDIDATES, best, strict=True)), flush=True)
    show("fitted to all", ratios_at(best))
    for operator in set(operators):
        held_out[operators == operator] = ratios_at(best_for(operators != operator))[operators == operator]
    show("each operator held out", held_out)


def main(path: str, *options: str) -> None:
    print(f"{'error':28}{'rows':>5}{'median':>8}{'90th':>8}{'model/chip':>12}")
    for unit, names in (("cube", CUBE_OPERATORS), ("vector unit", VECTOR_OPERATORS)):
        rows, logs = [], []
        for row in read_rows(Path(path), names):
            try:
                logs.append(instructions_of(row))
                rows.append(row)
            except NotImplementedError as error:
                print(f"left out a row of {row.operator}: {error}")
        found, operators = ratios(rows, logs, {}), np.array([row.operator for row in rows])
        for name in names:
            show(name, found[operators == name])
        show(f"all on the {unit}", found)
    if "--fit" in options:
        fit(rows, logs)


if __name__ == "__main__":
    main(*sys.argv[1:])
