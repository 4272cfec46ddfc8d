"""The farm's own operator library for the simulated NPU. It is not Huawei's ops-nn.

This module is its adapter: the functions through which the farm calls any library.
"""

from opsnn.adapter import configure, last_report, prepare, prepare_graph, profile, run

__version__ = "0.1.0"
__all__ = ["configure", "last_report", "prepare", "prepare_graph", "profile", "run"]
