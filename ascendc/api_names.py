"""The names in the documentation of the kernel API, whether or not our headers have them."""

from functools import cache
from pathlib import Path


@cache
def documented_kernel_names() -> frozenset[str]:
    return frozenset(Path(__file__).with_suffix(".txt").read_text().split())
