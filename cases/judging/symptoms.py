"""Reading the errors of an output: what they look like, and where they lie."""

from typing import Any

import numpy as np

from cases.dtypes import Array, is_float
from cases.evaluating.expected_output import ExpectedOutput
from cases.strict_json import encode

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


def _place(shape: tuple[int, ...], bad: Array) -> tuple[str, str] | None:
    """A symptom for errors that keep to one region."""
    where = bad.nonzero()[0]
    first, last = int(where[0]), int(where[-1])
    # Some elements of a corrupt region are right by chance, such as the zeros of relu.
    if (
        first >= _LEAST_BLOCK
        and 2 * where.size >= (span := bad.size - first)
        and bad.size - last <= 1 + span // 4
    ):
        return "tail", f"the last {span} of {bad.size} elements are wrong"
    if len(shape) > 1:
        columns = bad.reshape(-1, shape[-1]).mean(axis=0)
        start = int(columns.nonzero()[0][0])
        if start >= _LEAST_BLOCK and where.size > 1 and columns[start:].mean() >= 0.5:
            return "tail", f"the last {shape[-1] - start} of each row's {shape[-1]} elements are wrong"
    if 8 <= (span := last - first + 1) <= min(2 * where.size, bad.size * 3 // 4):
        return "slice", f"elements {first} to {last} of {bad.size} are wrong"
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


def _keeps_others(expected: Array, bad: Array) -> bool:
    """Whether each NaN or Inf that was lost is right elsewhere, so that only its place can be the cause."""
    lost, kept = (
        np.unique(expected[part & ~np.isfinite(expected)].astype(np.float64)) for part in (bad, ~bad)
    )
    return np.unique(np.concatenate([lost, kept])).size == kept.size


def _element(expected: ExpectedOutput, actual: Array, at: int) -> dict[str, Any]:
    number = float if is_float(expected.dtype) else int
    return {
        "index": [int(i) for i in np.unravel_index(at, expected.shape)],
        "expected": number(expected.value[at]),
        "actual": number(actual[at]),
        "bound": 0.0 if expected.bound is None else float(expected.bound[at]),
    }


def read(
    expected: ExpectedOutput, actual: Array, bad: Array, ratios: Array, *, slight: bool
) -> tuple[str, str]:
    """The symptom of a flat output whose `bad` elements fail, and a sentence with the worst of them."""
    got, wanted = actual[bad].astype(np.float64), expected.value[bad].astype(np.float64)
    symptom, words = _kind(got, wanted, slight=slight)
    is_placed = symptom != "rounding" and (symptom != "lost_nan" or _keeps_others(expected.value, bad))
    if is_placed and (place := _place(expected.shape, bad)):
        symptom, words = place[0], place[1] + {"zeros": " (zero)", "nan": " (NaN)"}.get(symptom, "")
    else:
        words += f" in {got.size} of {bad.size} elements"
    worst = _element(expected, actual, int(ratios.argmax()))
    style = ".9g" if is_float(expected.dtype) and expected.dtype != "float64" else ""
    slack = f" ± {worst['bound']:.2g}" if worst["bound"] and np.isfinite(worst["expected"]) else ""
    found = f"expected {worst['expected']:{style}}{slack}, got {worst['actual']:{style}}"
    return symptom, f"{words}; at {worst['index']} {found}"


def picture(expected: ExpectedOutput, actual: Array, ratios: Array) -> dict[str, Any]:
    """The worst elements, and the fraction of failing ones in each patch of the output seen as rows."""
    order = np.argsort(-ratios, kind="stable")[:_WORST]
    worst = [{**_element(expected, actual, int(at)), "share": float(ratios[at])} for at in order]
    patches: Array = np.zeros((0, 0))
    if ratios.size:
        patches = (ratios > 1).reshape(-1, expected.shape[-1] if expected.shape else 1).astype(np.float32)
        for axis, most in enumerate((_MAP_ROWS, _MAP_COLUMNS)):
            extent = patches.shape[axis]
            edges = np.linspace(0, extent, min(most, extent) + 1).astype(int)
            patches = np.add.reduceat(patches, edges[:-1], axis) / np.expand_dims(np.diff(edges), 1 - axis)
    failing = int(np.count_nonzero(ratios > 1))
    return {
        "shape": list(expected.shape),
        "failing": failing,
        "worst": encode(worst),
        "map": patches.tolist(),
    }
