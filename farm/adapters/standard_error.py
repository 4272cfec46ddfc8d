"""Reads what a library's compiled code prints."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collecting_standard_error(texts: list[str]) -> Iterator[None]:
    standard_error = os.dup(2)
    with tempfile.TemporaryFile() as printed:
        os.dup2(printed.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
            printed.seek(0)
            texts.append(printed.read().decode(errors="replace"))
