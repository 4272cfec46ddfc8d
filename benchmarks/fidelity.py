"""The cycle model against times measured on a real 910B2 (cann-bench's; they are not part of this project).

python benchmarks/fidelity.py ../shared/data/910b2-timings.csv [--fit]

`--fit` searches the chip's uncertain parameters, and cross-validates by leaving out each operator in turn.
"""

import csv
import itertools
import json
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import opsnn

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
    "launch": (3000, 4000, 5000, 6000, 7000),
    "core_start": (10, 20, 30, 45, 60),
    "vector_startup": (6, 12, 20, 30, 45),
    "unaligned_row": (2, 8, 16, 32, 64),
    "memory_rate": (620, 680, 740, 800, 890),
    "l2_rate": (1400, 1700, 2100, 2600),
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


def read_rows(path: Path) -> Iterator[Row]:
    """The vector operators' rows that took one kernel, and all the rows of the cube's."""
    for row in csv.DictReader(path.read_text().splitlines()):
        operator, one_kernel = row["operator"], "+" not in row["kernels"] and row["kernels"].endswith("*1")
        if operator in CUBE_OPERATORS or (operator in VECTOR_OPERATORS and one_kernel):
            shapes, dtypes, attrs = (json.loads(row[name]) for name in ("input_shapes", "dtypes", "attrs"))
            signature = [shape and (dtype, shape) for dtype, shape in zip(itertools.cycle(dtypes), shapes)]
            yield Row(operator, call_of(operator, signature, attrs), float(row["time_us"]))


def ratios(rows: list[Row], timing: dict[str, Any]) -> NDArray[np.float64]:
    """Modelled time over measured time; NaN where opsnn lacks the call."""

    def modelled(row: Row) -> float:
        try:
            return float(opsnn.profile(*row.call)["time_us"])
        except NotImplementedError:
            return np.nan

    opsnn.configure({"chip": {"timing": timing}})
    return np.array([modelled(row) / row.time_us for row in rows])


def show(name: str, found: NDArray[np.float64]) -> None:
    timed = found[~np.isnan(found)]
    median, high = np.percentile(abs(timed - 1), [50, 90])
    print(f"{name:28}{len(timed):4} of {len(found):<4}{median:8.0%}{high:8.0%}{np.median(timed):12.2f}")


def fit(rows: list[Row]) -> None:
    @cache
    def ratios_at(values: tuple[int, ...]) -> NDArray[np.float64]:
        return ratios(rows, dict(zip(CANDIDATES, values, strict=True)))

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
    rows = list(read_rows(Path(path)))
    found, operators = ratios(rows, {}), np.array([row.operator for row in rows])
    print(f"{'error':28}{'rows timed':12}{'median':>8}{'90th':>8}{'model/chip':>12}")
    for operator in (*VECTOR_OPERATORS, *CUBE_OPERATORS):
        show(operator, found[operators == operator])
    show("all on the vector unit", found[np.isin(operators, VECTOR_OPERATORS)])
    show("all on the cube", found[np.isin(operators, CUBE_OPERATORS)])
    if "--fit" in options:
        fit([row for row in rows if row.operator in VECTOR_OPERATORS])


if __name__ == "__main__":
    main(*sys.argv[1:])
