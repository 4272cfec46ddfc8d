"""A coverage cell: one class of each kind."""

from typing import NamedTuple

MODES = ("static", "dynamic")


class Cell(NamedTuple):
    """The coverage cell that a case falls into."""

    dtype: str
    shape: str
    values: str
    layout: str
    mode: str
