"""The row family: an operator is a formula that may also reduce each row, and the rest is done here."""

from opsnn.rowwise.define import LossReduction, map_rows, reduce_loss, reduce_rows
from opsnn.rowwise.values import LENGTH, POSITION, largest, mean, product, smallest, total

__all__ = [
    "LENGTH",
    "POSITION",
    "LossReduction",
    "largest",
    "map_rows",
    "mean",
    "product",
    "reduce_loss",
    "reduce_rows",
    "smallest",
    "total",
]
