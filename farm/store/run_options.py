"""How a run's cases are run and judged."""

from dataclasses import dataclass, field
from typing import Any

from cases import SpecFiles


@dataclass(frozen=True)
class RunOptions:
    """Stored with the run, as JSON."""

    # For the library's `configure`.
    configure: dict[str, Any] = field(default_factory=dict)
    timeout: float | None = None
    min_checked: float | None = None
    # Operators that `--op` named explicitly. Each must have a checked case.
    named_ops: list[str] = field(default_factory=list)
    search_seconds: float = 0
    # Whether every case is run, even once the run is sure to fail.
    keep_going: bool = False
    # Whether each finding is rerun and shrunk.
    study: bool = True
    # The user's own operators: source code by file name, of the scripts and of what they import.
    specs: dict[str, str] = field(default_factory=dict)
    spec_imports: dict[str, str] = field(default_factory=dict)
    waivers: list[dict[str, Any]] = field(default_factory=list)
    # Cases that run after each shard, to see whether it has corrupted the library's process.
    canaries: list[dict[str, Any]] = field(default_factory=list)
    # What the reader of the report should know, such as a tolerance that had to be assumed.
    notes: list[str] = field(default_factory=list)
    # What is wrong with each case file of a folder that could not be read.
    broken_files: list[str] = field(default_factory=list)
    # What the library under test declared: a `Declarations`. The baseline is judged by it too.
    declarations: dict[str, Any] = field(default_factory=dict)
    baseline_declarations: dict[str, Any] = field(default_factory=dict)

    @property
    def spec_files(self) -> SpecFiles:
        return SpecFiles(self.specs, self.spec_imports)
