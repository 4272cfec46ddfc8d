"""A model's graph, with the inputs to run it on."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

import cases
from cases.dtypes import NUMPY
from cases.graph import Graph, Values
from cases.onnx.reading import import_model, load_model
from farm.errors import UsageError
from farm.models.observing import Observer
from farm.settings import Settings

# The references take about so many float64 arrays for the largest tensor of a call.
_REFERENCE_ARRAYS = 6


@dataclass
class Model:
    graph: Graph
    inputs: Values  # by our names for them
    unrounded: Values  # those inputs that were rounded to a narrowed graph's dtype, as they were given

    def values(self) -> Values:
        return self.graph.constants | self.inputs

    def wide_values(self) -> Values:
        """As the file has them, whatever dtype the library is to compute in."""
        return self.values() | self.graph.unrounded | self.unrounded


def read_feeds(path: Path) -> Values:
    try:
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror or error}") from None
    except (ValueError, TypeError, EOFError, BadZipFile):
        raise UsageError(f"{path}: not an .npz file: write it with numpy.savez(file, NAME=array)") from None


def read_graph(
    path: Path,
    dims: Mapping[str, int],
    dtype: str | None,
    feeds: Values | None = None,
    *,
    seed: int = 0,
    may_guess: bool = False,
) -> Graph:
    """If only running tells some shapes, the model runs that far, on the inputs that `with_inputs` gives."""
    model = load_model(path)
    graph = import_model(model, str(path), dims, feeds)
    if graph.guessed:
        try:
            require_memory(graph)
            inputs = with_inputs(graph, feeds or {}, seed).inputs
            observer = Observer({label: inputs[name] for label, name in graph.inputs.items()})
            graph = import_model(model, str(path), dims, feeds, observe=observer)
            graph.observed |= inputs  # the inputs have the same names in both readings
        except UsageError:
            if not may_guess:
                raise
    if dtype and dtype != "float32":
        graph.narrow(dtype)
    return graph


def require_memory(graph: Graph) -> None:
    """A run node by node keeps every value twice: the library's, and the reference's."""
    held = [tensor for tensor in graph.types.values() if tensor.dtype in NUMPY]
    largest = max((tensor.size for tensor in held), default=0)
    needed = 2 * sum(one.size * NUMPY[one.dtype].itemsize for one in held) + 8 * _REFERENCE_ARRAYS * largest
    if needed > (allowed := Settings().memory_gb) * 2**30:
        raise UsageError(
            f"{graph.name} is too large: checking it takes about {needed / 2**30:,.1f} GB of memory, and "
            f"NPU_FARM_MEMORY_GB allows {allowed:,.1f}. Raise that, or choose smaller sizes with --dim."
        )


def with_inputs(graph: Graph, feeds: Values, seed: int = 0) -> Model:
    """An input that is not fed gets seeded values that suit the first node to read it."""
    inputs, unrounded = {}, {}
    feeds = {
        label: graph.observed[name] for label, name in graph.inputs.items() if name in graph.observed
    } | feeds
    for position, (label, name) in enumerate(graph.inputs.items()):
        dtype = graph.types[name].dtype
        if dtype not in NUMPY:
            raise UsageError(f"{graph.name}: the input {label!r} is of {dtype}, which the farm cannot hold")
        if label in feeds:
            if not np.can_cast(feeds[label].dtype, "float64" if "float" in dtype else "int64", "same_kind"):
                raise UsageError(f"the input {label!r} must be of {dtype}, not {feeds[label].dtype}")
            with np.errstate(over="ignore"):
                inputs[name] = feeds[label].astype(NUMPY[dtype], order="C")
            if dtype == graph.narrowed:
                unrounded[name] = feeds[label].astype(np.float32, order="C")
            continue
        [inputs[name]] = cases.make_inputs(
            cases.Case(label, (graph.described_input(name),), seed=seed + position)
        )
    return Model(graph, inputs, unrounded)
