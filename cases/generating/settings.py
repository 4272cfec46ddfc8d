"""What decides the generated cases of one operator."""

from dataclasses import dataclass, field

from cases.cells.cell import MODES
from cases.cells.sizes import Boundaries
from cases.conventions import PYTORCH, Conventions
from cases.rule import Rule

CANN_STYLE = "cann"


@dataclass(frozen=True)
class GenerationSettings:
    """A filter that is None lets everything through."""

    op: str
    seed: int = 0
    count: int = 100
    dtypes: tuple[str, ...] | None = None
    modes: tuple[str, ...] | None = MODES
    max_elements: int | None = None
    rule: Rule | None = None
    invalid: bool = False  # also calls that the library must refuse
    boundaries: Boundaries = field(default_factory=Boundaries)
    shapes: tuple[str, ...] | None = None  # shape classes
    values: tuple[str, ...] | None = None  # value classes
    layouts: tuple[str, ...] | None = None
    conventions: Conventions = PYTORCH
    style: str | None = None  # CANN_STYLE, in place of the farm's own choice of cases
    extra_attrs: bool = False  # the library takes those that `Spec.extra_attrs` names
