"""What a reference returns for an output that has no single right value."""

from collections.abc import Callable
from typing import NamedTuple

from cases.dtypes import Array
from cases.references.approx import Approx


class AnyOf(NamedTuple):
    """An output with several right answers, such as the indices of equal elements."""

    example: Approx
    accepts: Callable[[Array], Array]  # from the actual output to a mask of its right elements
