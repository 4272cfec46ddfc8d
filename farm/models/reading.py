"""A model's graph, with the inputs to run it on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

import cases
from cases.dtypes import NUMPY, is_float
from cases.graph import Graph, Values
from cases.onnx.reading import import_model, load_model
from farm.errors import UsageError
from farm.host.host import Runner
from farm.models.memory import require_memory
from farm.models.observing import Observer

_MOST_SETTINGS, _NEAR_ONE = 4, (0.75, 1.25)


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
    library: Runner | None = None,
) -> Graph:
    """If only running tells some shapes, the model runs that far, on the inputs that `with_inputs` gives."""
    model = load_model(path)
    graph = import_model(model, str(path), dims, feeds)
    if graph.guessed:
        try:
            require_memory(graph)
            inputs = with_inputs(graph, feeds or {}, seed).inputs
            observer = Observer({label: inputs[name] for label, name in graph.inputs.items()}, library)
            graph = import_model(model, str(path), dims, feeds, observe=observer)
            graph.observed |= inputs  # the inputs have the same names in both readings
        except UsageError:
            if not may_guess:
                raise
    if dtype and dtype != "float32":
        graph.narrow(dtype)
    return graph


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
        described = _described(graph, name)
        [inputs[name]] = cases.make_inputs(cases.Case(label, (described,), seed=seed + position))
    return Model(graph, inputs, unrounded)


def _described(graph: Graph, name: str) -> cases.Tensor:
    """Where shapes follow from values, a few reals beside the data are settings, such as a voice's speed.

    One that is negative, or near zero, would give an empty result or a huge one.
    """
    tensor = graph.types[name]
    if graph.guessed and len(graph.inputs) > 1 and is_float(tensor.dtype) and tensor.size <= _MOST_SETTINGS:
        return replace(tensor, range=_NEAR_ONE)
    return graph.described_input(name)
