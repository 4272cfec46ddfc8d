"""The farm's own operator library for the simulated NPU. It is not Huawei's ops-nn.

This module is its adapter: the functions through which the farm calls any library.

The operators are in `ops`. Most are formulas for one of the kernel families: `elementwise`, `rowwise`,
`cube`, `pooling`, `indexing` and `rearrange`. `graph` fuses them. The other modules serve all of these.
"""

from opsnn.adapter import prepare, prepare_graph, profile, run
from opsnn.session import configure, last_report

__version__ = "0.1.0"
__all__ = ["configure", "last_report", "prepare", "prepare_graph", "profile", "run"]
