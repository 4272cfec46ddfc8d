"""What is right: operator specs, references, error bounds, rules, generators and suites.

Names are imported on first use, so that a command which needs none of numpy starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cases.case import Case, Cell, Rule, Tensor
from cases.errors import SuiteError, require, unknown
from cases.generation import Generation, possible_cells
from cases.schedule import SEQUENCE_BLOCK
from cases.sizes import Boundaries
from cases.suite import Generate, Suite, bundled_suites, load_suite, parse_suite

if TYPE_CHECKING:
    from cases.approx import Approx
    from cases.conditions import Condition
    from cases.draw import Call, Draw
    from cases.dtypes import dtype_named
    from cases.expectation import Expectation, Verdict, expect
    from cases.inputs import make_inputs
    from cases.registry import elementwise, operator, operators, register_specs, select_ops, specs
    from cases.rules import RULE_NAMES, parse_rule
    from cases.searching import search
    from cases.separating import Sample, condition
    from cases.shapes import Output
    from cases.shrinking import shrink
    from cases.spec import Spec
    from cases.symptoms import LIKELY_CAUSES

_LAZY = {
    "approx": ["Approx"],
    "conditions": ["Condition"],
    "draw": ["Call", "Draw"],
    "dtypes": ["dtype_named"],
    "expectation": ["Expectation", "Verdict", "expect"],
    "inputs": ["make_inputs"],
    "registry": ["elementwise", "operator", "operators", "register_specs", "select_ops", "specs"],
    "rules": ["RULE_NAMES", "parse_rule"],
    "searching": ["search"],
    "separating": ["Sample", "condition"],
    "shapes": ["Output"],
    "shrinking": ["shrink"],
    "spec": ["Spec"],
    "symptoms": ["LIKELY_CAUSES"],
}

__all__ = [
    "LIKELY_CAUSES",
    "RULE_NAMES",
    "SEQUENCE_BLOCK",
    "Approx",
    "Boundaries",
    "Call",
    "Case",
    "Cell",
    "Condition",
    "Draw",
    "Expectation",
    "Generate",
    "Generation",
    "Output",
    "Rule",
    "Sample",
    "Spec",
    "Suite",
    "SuiteError",
    "Tensor",
    "Verdict",
    "bundled_suites",
    "condition",
    "dtype_named",
    "elementwise",
    "expect",
    "load_suite",
    "make_inputs",
    "operator",
    "operators",
    "parse_rule",
    "parse_suite",
    "possible_cells",
    "register_specs",
    "require",
    "search",
    "select_ops",
    "shrink",
    "specs",
    "unknown",
]


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"cases.{module}"), name))
    raise AttributeError(f"module 'cases' has no attribute {name!r}")
