"""The facts about a case on which a fault may depend."""

from collections.abc import Hashable, Iterable
from enum import StrEnum, auto
from typing import Any, NamedTuple

from cases.strict_json import encode


class TraitKind(StrEnum):
    """Stored conditions hold these values."""

    DTYPE = auto()
    FLOAT = auto()
    MODE = auto()
    LATER_CALL = auto()
    INVALID = auto()
    EMPTY = auto()
    ZERO_DIM = auto()
    CONTIGUOUS = auto()
    LAYOUT = auto()
    VIEW = auto()
    GIVEN_OUTPUT = auto()
    DESTINATION = auto()
    MIXED_DTYPES = auto()
    MIXED_SHAPES = auto()
    LAST_AXIS = auto()
    NAN = auto()
    INF = auto()
    FINITE = auto()
    VALUE_CLASS = auto()
    GIVEN_ALONE = auto()  # the name of the only optional attribute that is given
    # Of one input or attribute.
    GIVEN = auto()
    NEGATIVE = auto()
    NUMERIC = auto()  # as `padding=1` is and `padding="same"` is not
    ATTRIBUTE = auto()
    # Counts.
    LAST_DIMENSION = auto()
    ELEMENTS = auto()
    REDUCED_LENGTH = auto()
    LAST_DIMENSION_BYTES = auto()
    BYTES = auto()
    REDUCED_BYTES = auto()
    ROWS = auto()
    LONGEST_AXIS = auto()
    RANK = auto()
    FIRST_DIMENSION = auto()
    OUTPUT_LAST_DIMENSION = auto()
    OUTPUT_ELEMENTS = auto()
    LIST_LENGTH = auto()
    LARGEST_MAGNITUDE = auto()
    LARGEST_VALUE = auto()


IN_BYTES = {
    TraitKind.LAST_DIMENSION: TraitKind.LAST_DIMENSION_BYTES,
    TraitKind.ELEMENTS: TraitKind.BYTES,
    TraitKind.REDUCED_LENGTH: TraitKind.REDUCED_BYTES,
}
REAL_COUNTS = (TraitKind.LARGEST_MAGNITUDE, TraitKind.LARGEST_VALUE)
ABOUT_VALUES = (TraitKind.NAN, TraitKind.INF, TraitKind.FINITE, TraitKind.VALUE_CLASS, *REAL_COUNTS)
_COUNTS = frozenset(list(TraitKind)[list(TraitKind).index(TraitKind.LAST_DIMENSION) :])


class Trait(NamedTuple):
    kind: TraitKind
    name: str = ""  # of the input or attribute that it is about

    @property
    def is_count(self) -> bool:
        return self.kind in _COUNTS

    @property
    def is_about_axes(self) -> bool:
        """PyTorch calls the attributes that choose axes `dim`, `dims`, `dim0` and so on."""
        return self.kind == TraitKind.LAST_AXIS or self.name.startswith("dim")


class Traits(NamedTuple):
    """Within each part, the trait that explains a fault most plainly comes first."""

    categories: dict[Trait, Hashable]
    counts: dict[Trait, float]


def frozen(value: Any) -> Hashable:
    """An attribute's value as a trait: lists become tuples, and NaN a word, which equals itself."""
    if isinstance(value, list | tuple):
        return tuple(map(frozen, value))
    return repr(value) if isinstance(value, dict) else encode(value)


def in_order(values: Iterable[Hashable]) -> tuple[Hashable, ...]:
    """Alternatives in a fixed order, so that clauses with the same ones are equal."""
    return tuple(sorted(set(values), key=repr))
