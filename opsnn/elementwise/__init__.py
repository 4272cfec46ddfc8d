"""The element-wise family: an operator is a formula over `Value`s, and the rest is done here."""

from opsnn.elementwise.define import Job, elementwise, map_elements, run_job, run_jobs
from opsnn.elementwise.formulas import between, plus, polynomial, same, saturated, scaled, times
from opsnn.elementwise.program import Formula, Program, compile_formula
from opsnn.elementwise.value import Value, constant, fma, maximum, minimum, where

__all__ = [
    "Formula",
    "Job",
    "Program",
    "Value",
    "between",
    "compile_formula",
    "constant",
    "elementwise",
    "fma",
    "map_elements",
    "maximum",
    "minimum",
    "plus",
    "polynomial",
    "run_job",
    "run_jobs",
    "same",
    "saturated",
    "scaled",
    "times",
    "where",
]
