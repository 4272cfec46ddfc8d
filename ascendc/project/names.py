"""CANN writes one name in several ways: AddRmsNorm, add_rms_norm, DTYPE_X1."""

import re


def plain(name: str) -> str:
    """The same for every spelling."""
    return name.replace("_", "").lower()


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()
