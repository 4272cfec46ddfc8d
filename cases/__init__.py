"""What is right: operator specs, references, error bounds, rules, generators and suites.

Names are imported on first use, so that a command which needs none of numpy starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cases.case import Case
from cases.cells.cell import Cell
from cases.cells.sizes import Boundaries
from cases.errors import SuiteError, require, unknown
from cases.generating.generation import Generation, possible_cells
from cases.generating.schedule import SEQUENCE_BLOCK
from cases.goldens.spec_files import SpecFiles
from cases.rule import Rule
from cases.statuses import SkipReason
from cases.suites.files import parse_suite
from cases.suites.loading import bundled_suites, load_suite
from cases.suites.suite import Generate, Suite
from cases.tensor import Tensor

if TYPE_CHECKING:
    from cases.catalogue import operators, own_specs, select_ops, specs
    from cases.defining.draw import Call, Draw
    from cases.defining.registry import elementwise, operator
    from cases.defining.spec import Spec
    from cases.dtypes import dtype_named
    from cases.explaining.conditions import Condition
    from cases.explaining.separating import Sample, condition
    from cases.explaining.shrinking import shrink
    from cases.generating.inputs import make_inputs
    from cases.generating.searching import search
    from cases.goldens.collecting import specs_among, specs_on_disk
    from cases.goldens.loading import use_specs
    from cases.goldens.plain import golden
    from cases.judging.expectation import Expectation, expect
    from cases.judging.rules import RULE_NAMES, parse_rule
    from cases.judging.symptoms import EVIDENT_CAUSES, SYMPTOMS
    from cases.judging.together import Together, together
    from cases.references import maths, sums
    from cases.references.approx import Approx
    from cases.shapes import Output

_LAZY = {
    "references.approx": ["Approx"],
    "explaining.conditions": ["Condition"],
    "defining.draw": ["Call", "Draw"],
    "dtypes": ["dtype_named"],
    "judging.expectation": ["Expectation", "expect"],
    "generating.inputs": ["make_inputs"],
    "defining.registry": ["elementwise", "operator"],
    "catalogue": ["operators", "own_specs", "select_ops", "specs"],
    "goldens.collecting": ["specs_among", "specs_on_disk"],
    "goldens.loading": ["use_specs"],
    "goldens.plain": ["golden"],
    "judging.rules": ["RULE_NAMES", "parse_rule"],
    "generating.searching": ["search"],
    "explaining.separating": ["Sample", "condition"],
    "shapes": ["Output"],
    "explaining.shrinking": ["shrink"],
    "defining.spec": ["Spec"],
    "judging.together": ["Together", "together"],
    "judging.symptoms": ["EVIDENT_CAUSES", "SYMPTOMS"],
}

__all__ = [
    "EVIDENT_CAUSES",
    "RULE_NAMES",
    "SEQUENCE_BLOCK",
    "SYMPTOMS",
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
    "SkipReason",
    "Spec",
    "SpecFiles",
    "Suite",
    "SuiteError",
    "Tensor",
    "Together",
    "bundled_suites",
    "condition",
    "dtype_named",
    "elementwise",
    "expect",
    "golden",
    "load_suite",
    "make_inputs",
    "maths",
    "operator",
    "operators",
    "own_specs",
    "parse_rule",
    "parse_suite",
    "possible_cells",
    "require",
    "search",
    "select_ops",
    "shrink",
    "specs",
    "specs_among",
    "specs_on_disk",
    "sums",
    "together",
    "unknown",
    "use_specs",
]


def __getattr__(name: str) -> Any:
    if name in ("maths", "sums"):
        return import_module(f"cases.references.{name}")
    for module, names in _LAZY.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"cases.{module}"), name))
    raise AttributeError(f"module 'cases' has no attribute {name!r}")
