"""The element-wise family: an operator is a formula over `Value`s, and the rest is done here."""

from opsnn.elementwise.define import Job, elementwise, map_elements, run_jobs
from opsnn.elementwise.program import Program, compile_formula
from opsnn.elementwise.value import Value, constant, fma, maximum, minimum, plus, polynomial, same, where

__all__ = [
    "Job",
    "Program",
    "Value",
    "compile_formula",
    "constant",
    "elementwise",
    "fma",
    "map_elements",
    "maximum",
    "minimum",
    "plus",
    "polynomial",
    "run_jobs",
    "same",
    "where",
]
