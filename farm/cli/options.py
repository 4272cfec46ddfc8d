"""Options that several commands take, and their meaning."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from farm.cli import completion
from farm.errors import UsageError

if TYPE_CHECKING:
    from cases import SpecFiles, Suite
    from farm.runs.request import Selection


def run_option(name: str, meaning: str, **limits: Any) -> Any:
    return Option(name, metavar="RUN", help=meaning, autocompletion=completion.runs, **limits)


Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
Lib = Annotated[
    str,
    Option(
        "--lib",
        metavar="LIB",
        help="A project folder, PATH@REF, an adapter file, requirements, a wheel, opsnn, onnxruntime, "
        "torch or array-api:MODULE.",
        autocompletion=completion.libraries,
    ),
]
Jobs = Annotated[
    int | None,
    Option("--jobs", metavar="N", min=1, max=1024, help="Local processes. Default: the machine's cores."),
]
RunId = Annotated[
    int, Argument(metavar="RUN", help="A run's id, as `farm runs` lists it.", autocompletion=completion.runs)
]
FindingId = Annotated[
    str,
    Argument(
        metavar="FINDING", help="A finding's id, such as softmax-3fa9c1.", autocompletion=completion.findings
    ),
]
OfRun = Annotated[
    int | None, run_option("--run", "Default: the newest run that has it.", min=1, max=2**31 - 1)
]
Device = Annotated[
    str | None, Option("--device", metavar="NAME", help="The device to test, such as npu for PyTorch.")
]
Threads = Annotated[
    int, Option("--threads", min=1, max=1024, metavar="N", help="How many threads the library uses.")
]
Chip = Annotated[
    str,
    Option("--chip", metavar="NAME", help="910b2, 310p3 or a chip file.", autocompletion=completion.chips),
]
Port = Annotated[int, Option("--port", metavar="N", min=1, max=65535, help="The dashboard's port.")]
Address = Annotated[
    str, Option("--address", metavar="HOST", help="The dashboard has no login: keep it on loopback.")
]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take a dataclass of options as one parameter, so that each is declared once."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: one.annotation for name, one in own.items() if dataclasses.is_dataclass(one.annotation)
    }
    flat = [
        member.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, one in own.items()
        for member in (inspect.signature(groups[name]).parameters.values() if name in groups else [one])
    ]

    @functools.wraps(command)
    def gathering(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in dataclasses.fields(group)})
        command(**given)

    gathering.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gathering.__annotations__ = {one.name: one.annotation for one in flat}
    return gathering


def device_options(device: str | None, threads: int) -> dict[str, str | int]:
    """For a library's `configure`, which is told only what differs from the default."""
    chosen: dict[str, str | int] = {"device": device} if device else {}
    return chosen | ({"threads": threads} if threads > 1 else {})


def names_in(option: str, given: list[str] | None) -> list[str] | None:
    """The names of an option that may be repeated, or may list several with commas."""
    if not given:
        return None
    names = list(dict.fromkeys(name for text in given for name in text.replace(",", " ").split()))
    if not names:
        raise UsageError(f"{option} names nothing")
    return names


def read_specs(files: list[Path] | None, of_library: "SpecFiles | None" = None) -> "SpecFiles":
    """Makes the user's own operators known, and returns their source for the workers."""
    import cases

    specs = (of_library or cases.SpecFiles()) | cases.specs_on_disk(files or ())
    cases.use_specs(specs)
    return specs


Specs = Annotated[
    list[Path] | None,
    Option("--spec", metavar="FILE", help="A Python file of your own specs or goldens, or a TTK script."),
]


def _suite_named(name: str) -> "Suite":
    """Operators and libraries are often typed where a suite belongs."""
    import cases

    if name.endswith((".py", ".whl")):
        raise UsageError(f"{name} is not a suite: name a library with --lib, and your operators with --spec")
    if not (Path(name).exists() or name in cases.bundled_suites()):
        if set(name.split(",")) <= set(completion.operators("")):
            raise UsageError(f"there is no suite or file {name!r}: for the operator, write --op {name}")
        if name in completion.libraries(name):
            raise UsageError(f"there is no suite or file {name!r}: for the library, write --lib {name}")
    return cases.load_suite(name)


def _check_operators(selection: "Selection") -> None:
    import cases

    try:
        selection.select_ops(selection.ops or ())
    except cases.SuiteError as error:
        raise UsageError(f"{error} An operator of your own needs --spec FILE.") from None


@dataclass
class CaseOptions:
    suites: Annotated[
        list[str] | None,
        Argument(
            metavar="SUITE",
            help="smoke, nightly, a YAML or JSON suite, an ops-nn case file, a folder, or an ONNX model.",
            autocompletion=completion.suites,
        ),
    ] = None
    op: Annotated[
        list[str] | None,
        Option(
            "--op", metavar="A,B", help="Operators, families or globs.", autocompletion=completion.operators
        ),
    ] = None
    dtype: Annotated[
        list[str] | None,
        Option("--dtype", metavar="A,B", help="Only these dtypes.", autocompletion=completion.dtypes),
    ] = None
    mode: Annotated[
        list[str] | None,
        Option("--mode", metavar="A,B", help="static, dynamic, or both.", autocompletion=completion.modes),
    ] = None
    cases: Annotated[
        int | None,
        Option(
            "--cases", metavar="N", min=1, help="Generated cases per operator. Default: 100; 500 with --op."
        ),
    ] = None
    seed: Annotated[
        int | None, Option("--seed", metavar="N", help="The same seed gives the same cases. Default: 0.")
    ] = None
    max_elements: Annotated[
        int | None,
        Option(
            "--max-elements", metavar="N", min=1, help="The largest tensor; larger listed cases are skipped."
        ),
    ] = None
    rule: Annotated[
        str | None,
        Option(
            "--rule",
            metavar="NAME",
            help="The tolerance rule. It overrides a case file's.",
            autocompletion=completion.rules,
        ),
    ] = None
    chip: Chip = "910b2"
    invalid: Annotated[bool, Option("--invalid", help="Also generate calls that must be refused.")] = False
    spec: Specs = None

    def whole_selection(self, specs_of_library: "SpecFiles | None" = None) -> "Selection":
        """For a command that has no report in which to name the files that it left out."""
        selection = self.selection(specs_of_library)
        if selection.broken_files:
            raise UsageError("\n".join(selection.broken_files))
        return selection

    def selection(self, specs_of_library: "SpecFiles | None" = None) -> "Selection":
        import cases
        from cases.cells.cell import MODES
        from farm.runs.request import Selection

        specs = read_specs(self.spec, specs_of_library)  # The suites may name these operators.
        dtypes, modes = names_in("--dtype", self.dtype), names_in("--mode", self.mode)
        modes = modes and [mode.lower() for mode in modes]
        for mode in set(modes or ()).difference(MODES):
            raise UsageError(cases.unknown("mode", mode, MODES))
        selection = Selection(
            specs=specs,
            suites=[_suite_named(name) for name in self.suites or ()],
            ops=names_in("--op", self.op),
            dtypes=dtypes and [cases.dtype_named(name) for name in dtypes],
            modes=modes,
            cases=self.cases,
            seed=self.seed,
            max_elements=self.max_elements,
            rule=None if self.rule is None else cases.parse_rule(self.rule),
            invalid=self.invalid,
            chip=self.chip,
        )
        _check_operators(selection)
        return selection
