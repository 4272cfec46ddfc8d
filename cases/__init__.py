"""What is right: operator specs, references, error bounds, rules, generators and suites.

Names are imported on first use, so that a command which needs none of numpy starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cases.case import Case, Cell, Rule, Tensor
from cases.errors import SuiteError, unknown
from cases.generation import SEQUENCE_BLOCK, Generation, possible_cells
from cases.sizes import Boundaries
from cases.suite import Generate, Suite, bundled_suites, load_suite, parse_suite

if TYPE_CHECKING:
    from cases.dtypes import dtype_named
    from cases.expectation import Expectation, Verdict, expect
    from cases.inputs import make_inputs
    from cases.registry import select_ops, specs
    from cases.rules import RULE_NAMES, parse_rule
    from cases.spec import Spec
    from cases.symptoms import LIKELY_CAUSES

_LAZY = {
    "dtypes": ["dtype_named"],
    "expectation": ["Expectation", "Verdict", "expect"],
    "inputs": ["make_inputs"],
    "registry": ["select_ops", "specs"],
    "rules": ["RULE_NAMES", "parse_rule"],
    "spec": ["Spec"],
    "symptoms": ["LIKELY_CAUSES"],
}

__all__ = [
    "LIKELY_CAUSES",
    "RULE_NAMES",
    "SEQUENCE_BLOCK",
    "Boundaries",
    "Case",
    "Cell",
    "Expectation",
    "Generate",
    "Generation",
    "Rule",
    "Spec",
    "Suite",
    "SuiteError",
    "Tensor",
    "Verdict",
    "bundled_suites",
    "dtype_named",
    "expect",
    "load_suite",
    "make_inputs",
    "parse_rule",
    "parse_suite",
    "possible_cells",
    "select_ops",
    "specs",
    "unknown",
]


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"cases.{module}"), name))
    raise AttributeError(f"module 'cases' has no attribute {name!r}")
