"""A coverage cell: one class of each kind."""

from enum import StrEnum, auto
from typing import NamedTuple

MODES = ("static", "dynamic")


class Destination(StrEnum):
    """Where a call that makes no new arrays puts its results: into given ones of a layout, or in place."""

    DENSE = auto()
    TRANSPOSED = auto()
    SLICED = auto()
    OFFSET = auto()
    INPUT = auto()  # the first result overwrites the data input


class Cell(NamedTuple):
    """The coverage cell that a case falls into."""

    dtype: str
    shape: str
    values: str
    layout: str
    mode: str
