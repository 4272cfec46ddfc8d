"""Gathering and scattering: indices become row numbers on the device, and a kernel moves those rows."""

from opsnn.indexing.addresses import locate, offsets
from opsnn.indexing.rows import add_rows, gather_rows, put_rows

__all__ = ["add_rows", "gather_rows", "locate", "offsets", "put_rows"]
