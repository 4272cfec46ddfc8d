"""Reading the errors of an output: what they look like, and where they lie."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from cases.dtypes import Array, is_float
from cases.judging.rules import JudgedStretch
from cases.judging.wrong_elements import WrongElements, elements
from cases.rule import Rule
from cases.strict_json import encode
from cases.tensor import Shape

SYMPTOMS = (
    *("accepted", "count", "shape", "dtype", "tail", "slice", "nan", "overflow", "lost_nan", "zeros"),
    *("factor", "rounding", "nondeterministic", "values"),
)
# These follow from the symptom itself. Any other cause is tested before it is named.
EVIDENT_CAUSES = {
    "accepted": "an argument check is missing",
    "count": "the operator returns another set of outputs than its definition",
    "dtype": "type promotion differs from PyTorch's, or the result is not cast back. "
    "If that is intended, declare it under [scope] in farm.toml",
}
_LEAST_BLOCK = 4  # elements; errors that begin sooner are not in a tail
_MAP_ROWS, _MAP_COLUMNS, _WORST = 32, 64, 10


def _place(wrong: WrongElements) -> tuple[str, str] | None:
    """A symptom for errors that keep to one region."""
    first, last, count, size = wrong.first, wrong.last, wrong.count, wrong.size
    # Some elements of a corrupt region are right by chance, such as the zeros of relu.
    if first >= _LEAST_BLOCK and 2 * count >= (span := size - first) and size - last <= 1 + span // 4:
        return "tail", f"the last {span} of {size} elements are wrong"
    if len(wrong.shape) > 1:
        row, start = wrong.shape[-1], wrong.first_column
        if start >= _LEAST_BLOCK and count > 1 and 2 * count >= size // row * (row - start):
            return "tail", f"the last {row - start} of each row's {row} elements are wrong"
    if 8 <= (span := last - first + 1) <= min(2 * count, size * 3 // 4):
        return "slice", f"elements {first} to {last} of {size} are wrong"
    return None


def _common_factor(got: Array, wanted: Array) -> float | None:
    """Among values that are nearly equal, or nearly right, any error looks like a factor."""
    ratios = got / wanted
    factor = float(np.median(ratios))
    varied = np.unique(wanted).size >= 4 and np.ptp(wanted) >= 0.2 * np.abs(wanted).max()
    steady = np.ptp(ratios) <= min(0.02 * abs(factor), 0.25 * abs(factor - 1)) < np.inf
    return factor if varied and steady else None


def _kind(got: Array, wanted: Array, *, slight: bool) -> tuple[str, str]:
    """A symptom for the wrong elements' values."""
    if np.isnan(got).any():
        return "nan", "unexpected NaN"
    if np.isinf(got[np.isfinite(wanted)]).any():
        return "overflow", "Inf where a finite value is expected"
    if not np.isfinite(wanted).any():
        return "lost_nan", "NaN or Inf is lost"
    if slight:
        return "rounding", "rounding errors exceed the bound"
    if not got.any():
        return "zeros", "unexpected zeros"
    if (factor := _common_factor(got, wanted)) is not None:
        return "factor", f"values are {factor:.4g} times the expected ones"
    return "values", "wrong values"


def _keeps_others(wanted: Array, kept: Array) -> bool:
    """Whether each NaN or Inf that was lost is right elsewhere, so that only its place can be the cause."""
    return np.union1d(wanted[~np.isfinite(wanted)], kept).size == kept.size


def read(wrong: WrongElements, dtype: str) -> tuple[str, str]:
    """The symptom of an output's wrong elements, and a sentence with the worst of them."""
    got, wanted, _ = wrong.values()
    symptom, words = _kind(got, wanted, slight=not wrong.gross_regions)
    is_placed = symptom != "rounding" and (
        symptom != "lost_nan" or _keeps_others(wanted, wrong.kept_specials)
    )
    if is_placed and (place := _place(wrong)):
        symptom, words = place[0], place[1] + {"zeros": " (zero)", "nan": " (NaN)"}.get(symptom, "")
    elif wrong.size > 1:
        words += f" in {wrong.count} of {wrong.size} elements"
    worst, style = wrong.worst, ".9g" if is_float(dtype) and dtype != "float64" else ""
    slack = f" ± {worst['bound']:.2g}" if worst["bound"] and np.isfinite(worst["expected"]) else ""
    found = f"expected {worst['expected']:{style}}{slack}, got {worst['actual']:{style}}"
    return symptom, f"{words}; at {worst['index']} {found}"


def picture(rule: Rule, shape: Shape, stretches: Iterable[JudgedStretch]) -> dict[str, Any]:
    """The worst elements, and the fraction of failing ones in each patch of the output seen as rows."""
    size, row = math.prod(shape), shape[-1] if shape else 1
    if not size:
        return {"shape": list(shape), "failing": 0, "worst": [], "map": []}
    down, across = (
        np.linspace(0, extent, min(most, extent) + 1).astype(int)
        for extent, most in ((size // row, _MAP_ROWS), (row, _MAP_COLUMNS))
    )
    areas = np.outer(np.diff(down), np.diff(across))
    worst, failing = list[dict[str, Any]](), np.zeros(areas.size, int)
    for stretch in stretches:
        rivals = (stretch.ratios > (worst[-1]["share"] if len(worst) == _WORST else -1)).nonzero()[0]
        if rivals.size:
            worst += elements(
                rule, shape, stretch, rivals[np.argsort(-stretch.ratios[rivals], kind="stable")[:_WORST]]
            )
            worst = sorted(worst, key=lambda element: -element["share"])[:_WORST]
        rows, columns = np.divmod((stretch.ratios > 1).nonzero()[0] + stretch.start, row)
        patches = down[1:].searchsorted(rows, "right") * areas.shape[1] + across[1:].searchsorted(
            columns, "right"
        )
        failing += np.bincount(patches, minlength=areas.size)
    patched = (failing.reshape(areas.shape) / areas).tolist()
    return {"shape": list(shape), "failing": int(failing.sum()), "worst": encode(worst), "map": patched}
