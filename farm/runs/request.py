"""What a user asks a run to do."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import cases
from cases import SpecFiles
from farm.chips import DEFAULT_CHIP
from farm.wording import some_names

if TYPE_CHECKING:
    from cases import Rule, Suite
    from farm.project.declarations import Declarations

DEFAULT_CASES = 100
# Who names operators wants depth: some real faults show in only one case of a hundred.
CASES_OF_A_NAMED_OPERATOR = 500


@dataclass(frozen=True)
class Selection:
    """Which cases. An option that was not given is None, and the suite's own setting holds."""

    suites: Sequence["Suite"] = ()
    ops: Sequence[str] | None = None
    dtypes: Sequence[str] | None = None
    modes: Sequence[str] | None = None
    cases: int | None = None
    seed: int | None = None
    max_elements: int | None = None
    rule: "Rule | None" = None
    invalid: bool = False
    chip: str = DEFAULT_CHIP
    # Those of the library that the cases are for.
    declarations: "Declarations | None" = None
    # Whether that library takes more attributes of the core operators than the adapter protocol lists.
    extra_attrs: bool = False
    # The user's own operators, which the suites and `ops` may name.
    specs: SpecFiles = field(default_factory=SpecFiles)

    @property
    def broken_files(self) -> list[str]:
        """What is wrong with each case file of a folder that could not be read."""
        return [str(problem) for suite in self.suites for problem in suite.broken]

    def passed_over_notes(self) -> list[str]:
        """A sentence for each reason why files of a folder were not taken as suites."""
        files = defaultdict(list)
        for one in (one for suite in self.suites for one in suite.passed_over):
            files[one.problem].append(one.file)
        return [f"Ignored {some_names(names)} ({why})" for why, names in files.items()]

    def select_ops(self, patterns: Sequence[str]) -> list[str]:
        """Also among the operators that have no spec, because their cases list the outputs."""
        listed = {case.op for suite in self.suites for case in suite.cases if case.listed_outputs}
        return cases.select_ops(patterns, sorted(listed))
