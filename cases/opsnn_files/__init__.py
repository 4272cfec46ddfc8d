"""Readers of the case files of CANN's ops-nn: ATK JSON and TTK CSV.

`atk` and `ttk` read each listed call into an `Entry`. `binding` finds its API in `apis`, whose tables are
written in the words of `language`, and `mapping` makes a case of the result.
"""

from cases.opsnn_files.atk import is_atk, read_atk
from cases.opsnn_files.ttk import read_ttk

__all__ = ["is_atk", "read_atk", "read_ttk"]
