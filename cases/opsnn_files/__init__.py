"""Readers of the case files of CANN's ops-nn: ATK JSON and TTK CSV."""

from cases.opsnn_files.atk import is_atk, read_atk
from cases.opsnn_files.ttk import read_ttk

__all__ = ["is_atk", "read_atk", "read_ttk"]
