"""The ONNX forms of operators that pick or replace elements by index."""

from functools import partial, reduce

from cases.onnx.builder import Builder, Value, inexpressible
from cases.onnx.forms import FORMS, form


def _require_axes(op: str, *values: Value) -> None:
    if not all(value.ndim for value in values):
        inexpressible(f"{op} with a 0-d tensor")


def _shape(b: Builder, x: Value) -> Value:
    return b.node("Shape", x, gives="int64")


@form()
def index_select(b: Builder, x: Value, index: Value, *, dim: int) -> Value:
    _require_axes("index_select", x, index)
    return b.node("Gather", x, index, axis=dim)


@form()
def embedding(b: Builder, index: Value, weight: Value) -> Value:
    return b.node("Gather", weight, index)


@form()
def take(b: Builder, x: Value, index: Value) -> Value:
    return b.node("Gather", b.node("Reshape", x, b.constant([-1])), index)


@form()
def gather(b: Builder, x: Value, index: Value, *, dim: int) -> Value:
    _require_axes("gather", x, index)
    b.exact_unless("empty", "GatherElements")
    return b.node("GatherElements", x, index, axis=dim)


@form()
def gather_nd(b: Builder, x: Value, indices: Value) -> Value:
    return b.node("GatherND", x, b.cast(indices, "int64"))


def _scatter(
    reduction: str,
    b: Builder,
    x: Value,
    index: Value,
    src: Value | None,
    *,
    dim: int,
    value: float | None = None,
) -> Value:
    """ONNX's updates have the shape of the index, where PyTorch's may be larger."""
    _require_axes("scatter", x, index, src or x)
    b.exact_unless("empty", "ScatterElements")
    if src:
        updates = b.node("Slice", src, b.constant([0] * src.ndim), _shape(b, index))
    else:
        updates = b.node("Expand", b.constant(value, x.dtype), _shape(b, index))
    return b.node("ScatterElements", x, index, updates, axis=dim, reduction=reduction)


FORMS.update(scatter=partial(_scatter, "none"), scatter_add=partial(_scatter, "add"))


@form()
def scatter_nd(b: Builder, x: Value, indices: Value, updates: Value) -> Value:
    if indices.ndim == 1:
        inexpressible("scatter_nd at a single place, whose update may have an axis to spare")
    return b.node("ScatterND", x, b.cast(indices, "int64"), updates)


@form()
def index_put(b: Builder, x: Value, indices: list[Value], values: Value, *, accumulate: bool) -> Value:
    """ONNX takes the coordinates along a last axis, and broadcasts nothing."""
    b.exact_unless("empty", "ScatterND")
    places = [b.cast(index, "int64") for index in indices]
    picks = _shape(b, reduce(partial(b.node, "Add"), places))
    coordinates = b.node(
        "Concat", *[b.unsqueezed(b.node("Expand", one, picks), -1) for one in places], axis=-1
    )
    slices = b.node("Shape", x, gives="int64", start=len(places))
    updates = b.node("Expand", values, b.node("Concat", picks, slices, axis=0))
    return b.node("ScatterND", x, coordinates, updates, reduction="add" if accumulate else "none")


@form()
def masked_fill(b: Builder, x: Value, mask: Value, *, value: float) -> Value:
    return b.node("Where", mask, b.constant(value, x.dtype), x, gives=x.dtype)


@form()
def nonzero_transposed(b: Builder, x: Value) -> Value:
    _require_axes("nonzero", x)
    return b.node("NonZero", x, gives="int64")


@form()
def nonzero(b: Builder, x: Value) -> Value:
    return b.node("Transpose", nonzero_transposed(b, x))


def _first(b: Builder, x: Value, count: Value, dim: int, largest: bool, in_order: bool) -> list[Value]:
    _require_axes("an order", x)
    b.exact_unless("NaN", "an order")
    return b.results(
        "TopK", [x, count], [x.dtype, "int64"], axis=dim, largest=int(largest), sorted=int(in_order)
    )


@form()
def topk(b: Builder, x: Value, *, k: int, dim: int, largest: bool, sorted: bool) -> list[Value]:
    if not k:
        raise NotImplementedError("ONNX's TopK needs a k above 0")
    return _first(b, x, b.constant([k]), dim, largest, sorted)


@form()
def sort(b: Builder, x: Value, *, dim: int, descending: bool, stable: bool) -> list[Value]:
    """TopK is always stable."""
    return _first(b, x, b.node("Gather", _shape(b, x), b.constant([dim])), dim, descending, True)
