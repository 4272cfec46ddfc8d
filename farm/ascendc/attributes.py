"""The value of one of our attributes, in the form that an operator's attribute takes."""

from typing import Any

from ascendc.project.codes import DTYPE_CODES
from ascendc.project.definition import Attribute, AttributeKind
from ascendc.project.names import plain

# The numbers that CANN and PyTorch both use for these words.
_CODES = {
    "reduction": {"none": 0, "mean": 1, "sum": 2},
    "approximate": {"none": 0, "tanh": 1},
    "dtype": DTYPE_CODES,
    "output_dtype": DTYPE_CODES,
}
_LIST_OF_AXES = ("dim", "dims", "normalized_shape")


def converted(value: Any, ours: str, attribute: Attribute, rank: int) -> Any:
    """`rank` is that of the data input. NotImplementedError if the attribute cannot say this."""
    kind = attribute.kind
    if plain(attribute.name) == "beginnormaxis" and isinstance(value, list):
        value = rank - len(value)
    elif ours in _LIST_OF_AXES:
        value = list(range(rank)) if value in (None, []) else value if isinstance(value, list) else [value]
    if isinstance(value, list) and len(value) == 1 and not kind.startswith("list"):
        value = value[0]
    if isinstance(value, str) and kind is AttributeKind.INT:
        value = _CODES.get(ours, {}).get(value, value)
    if not fits(value, kind):
        raise NotImplementedError(
            f"its attribute {attribute.name}, of type {kind}, cannot stand for this {ours}"
        )
    return value


def fits(value: Any, kind: str) -> bool:
    if kind.startswith("list_"):
        return isinstance(value, list) and all(fits(item, kind.removeprefix("list_")) for item in value)
    if kind == AttributeKind.STRING:
        return isinstance(value, str)
    if not isinstance(value, int | float):
        return False
    return kind == AttributeKind.FLOAT or (abs(value) < 2**63 and value == int(value))
