"""The file of measurements."""

import csv
import itertools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cases import Tensor


@dataclass(frozen=True, eq=False)
class Row:
    operator: str
    number: int
    inputs: tuple[Any, ...]  # each a tensor, a tuple of tensors, or None
    attrs: dict[str, Any]
    time_us: float
    kernels: tuple[str, ...]  # one for each launch; none if the file does not say

    @property
    def name(self) -> str:
        return f"{self.operator} {self.number}"


def read_rows(path: Path) -> list[Row]:
    return [_row(cells) for cells in csv.DictReader(path.read_text().splitlines())]


def _row(cells: dict[str, str]) -> Row:
    shapes, dtypes, attrs = (json.loads(cells[name]) for name in ("input_shapes", "dtypes", "attrs"))
    inputs = tuple(map(_input, itertools.cycle(dtypes), shapes))
    launches = (part.split("*") for part in cells["kernels"].split(" + ") if part)
    kernels = tuple(name for name, times in launches for _ in range(int(times)))
    return Row(cells["operator"], int(cells["case"]), inputs, attrs, float(cells["time_us"]), kernels)


def _input(dtype: str, shape: Any) -> Any:
    if shape and isinstance(shape[0], list):
        return tuple(_input(dtype, member) for member in shape)
    return None if shape is None else Tensor(dtype, tuple(shape))
