"""What is right: operator specs, references, error bounds, rules, generators and suites."""

from cases.case import Case, Cell, Rule, Tensor
from cases.errors import SuiteError

__all__ = ["Case", "Cell", "Rule", "SuiteError", "Tensor"]
