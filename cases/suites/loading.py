"""Finding a suite: a file, a folder of them, or a bundled one."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cases.errors import NoSuiteError, SuiteError, unknown
from cases.suites.files import SPREADSHEETS, SUFFIXES, content_of, parse_suite, suite_of_model
from cases.suites.suite import Suite

BUNDLED = Path(__file__).parent / "bundled"
_CANDIDATES = (*SUFFIXES, *SPREADSHEETS, ".onnx")
_PROBLEMS_SHOWN = 20


def bundled_suites() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.yaml"))


def _candidates(folder: Path, problems: list[SuiteError]) -> Iterator[Path]:
    """The files that may be suites. Folders that are not entered are added to `problems`."""

    def unreadable(error: OSError) -> None:
        problems.append(SuiteError(f"cannot be read: {error.strerror}", error.filename))

    for parent, folders, files in os.walk(folder, onerror=unreadable):
        for path in [Path(parent, name) for name in folders]:
            if path.name.startswith(".") or path.is_symlink():
                folders.remove(path.name)
                problems.append(NoSuiteError("a hidden or linked folder: name it to read it", str(path)))
        yield from (Path(parent, name) for name in files if name.lower().endswith(_CANDIDATES))


def _suite_in_folder(path: Path) -> Suite:
    if path.name.startswith(".") or path.suffix.lower() == ".onnx":
        raise NoSuiteError("a hidden file or a model: name it to read it", str(path))
    if not path.is_file():
        raise NoSuiteError("a broken link, or no regular file", str(path))
    return parse_suite(content_of(path), str(path), on_disk=True, in_folder=True)


def _load_folder(folder: Path) -> Suite:
    suites: list[Suite] = []
    problems: list[SuiteError] = []
    for path in sorted(_candidates(folder, problems)):
        try:
            suites.append(_suite_in_folder(path))
        except SuiteError as problem:
            problems.append(problem.with_traceback(None))
        except Exception as error:  # a fault of our reader must cost one file, and not the folder
            problems.append(SuiteError(f"cannot be read: {type(error).__name__}: {error!s:.200}", str(path)))
    passed_over = [one for one in problems if isinstance(one, NoSuiteError)]
    broken = [one for one in problems if not isinstance(one, NoSuiteError)]
    if not suites:
        lines = [f"{folder}: the folder holds no suite that can be read (YAML, JSON, ATK or TTK)"]
        raise SuiteError("\n".join([*lines, *map(str, broken or passed_over[:_PROBLEMS_SHOWN])]))
    return Suite(
        folder.resolve().name,
        generate=[replace(entry, seed=suite.seed) for suite in suites for entry in suite.generate],
        cases=[case for suite in suites for case in suite.cases],
        waivers=[waiver for suite in suites for waiver in suite.waivers],
        passed_over=sorted(passed_over, key=str),
        broken=broken,
    )


def load_suite(name_or_path: str | Path) -> Suite:
    """A file, a folder of them, or a bundled suite by name. A folder's broken files are in `broken`."""
    path = Path(name_or_path)
    if path.is_dir():
        return _load_folder(path)
    if not path.exists():
        if str(path) not in bundled_suites():
            beside = [str(other) for other in path.parent.glob("*") if other.suffix.lower() in SUFFIXES]
            raise SuiteError(unknown("suite or file", path, [*bundled_suites(), *beside]))
        path = BUNDLED / f"{path}.yaml"
    if path.suffix.lower() == ".onnx":
        return suite_of_model(path)
    return parse_suite(content_of(path), str(path), on_disk=True)
