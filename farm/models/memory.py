"""Refuses a model that the farm could not hold."""

from cases.dtypes import NUMPY
from cases.graph import Graph
from farm.errors import UsageError
from farm.settings import Settings

# The references take about so many float64 arrays for the largest tensor of a call.
_REFERENCE_ARRAYS = 6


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
