"""The [ascendc] table of `farm.toml`: what the layout and the names of a project do not tell."""

from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator

from farm.project.expressions import checked
from farm.project.table import Table, Texts

Expression = Annotated[str, AfterValidator(checked)]


class Reaching(StrEnum):
    """Calls that CANN usually deals with above a kernel."""

    BROADCASTING = "broadcasting"
    EMPTY = "empty"
    SCALARS = "scalars"
    SPATIAL = "spatial"


class OperatorSettings(Table):
    # The farm's operator that it computes.
    op: str = ""
    # By the operator's own name for each: the farm's input or attribute that it is.
    inputs: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    attrs: dict[str, str] = {}  # noqa: RUF012
    # Its inputs that have the last two axes the other way round than the farm's.
    transposed: Texts = ()
    # Its outputs that are checked, in the order of the farm's operator.
    outputs: Texts = ()
    # The only value that it implements of an attribute of the farm's operator.
    fixed: dict[str, Any] = {}  # noqa: RUF012
    # What to pass for its own attributes and inputs, and what its outputs hold before the launch.
    values: dict[str, Any] = {}  # noqa: RUF012
    shapes: dict[str, Expression] = {}  # noqa: RUF012
    # Only calls for which this holds reach the kernel.
    when: Expression = "True"
    takes: tuple[Reaching, ...] = ()
    auto_sync: bool | None = None


class AscendCSettings(Table):
    include: Texts = ()
    # NAME or NAME=value, for host code and kernels.
    defines: Texts = ()
    auto_sync: bool | None = None
    operators: dict[str, OperatorSettings] = {}  # noqa: RUF012

    def of(self, operator: str) -> OperatorSettings:
        return self.operators.get(operator) or OperatorSettings()
