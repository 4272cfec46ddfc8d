"""Suites: finding their files, and distinguishing our own format from ops-nn's."""

from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from cases.errors import SuiteError, unknown
from cases.suites.suite import Suite

BUNDLED = Path(__file__).parent / "bundled"
SUFFIXES = (".yaml", ".yml", ".json", ".csv")
MAX_BYTES = 200_000_000
_OWN_KEYS = {"generate", "cases"}


def bundled_suites() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.yaml"))


def _parse(data: bytes, filename: str, *, in_folder: bool, on_disk: bool = True) -> Suite | None:
    """The suite; None for a file in a folder that is plainly something else."""
    from cases.suites.document import Document

    if len(data) > MAX_BYTES:
        raise SuiteError(f"a suite file may have {MAX_BYTES:,} bytes: split it", filename)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise SuiteError(
            "not UTF-8 text: save it as UTF-8", filename, data.count(b"\n", 0, error.start) + 1
        ) from None
    name = Path(filename).stem
    if not text.strip():
        raise SuiteError("the file is empty", filename)
    if filename.lower().endswith(".csv"):
        from cases.opsnn_files import read_ttk

        rows = read_ttk(text, filename)
        if rows is None and not in_folder:
            raise SuiteError("not a TTK case file: it has no header with `testcase_name`", filename)
        return None if rows is None else Suite(name, cases=rows)
    document = Document(text, filename)
    if isinstance(document.data, list):
        from cases.opsnn_files import is_atk, read_atk

        if is_atk(document.data):
            return Suite(name, cases=read_atk(document.data, filename))
    if in_folder and not (isinstance(document.data, dict) and _looks_like_ours(document.data)):
        return None
    from cases.suites.suite_reader import read_suite  # late: pydantic is slow to import
    from cases.suites.tensor_files import TensorFiles

    return read_suite(document, name, TensorFiles(Path(filename).parent if on_disk else None))


def _looks_like_ours(data: dict[Any, Any]) -> bool:
    """A misspelt key must be an error, not a file passed over in silence."""
    return any(get_close_matches(str(key).lower(), _OWN_KEYS, cutoff=0.8) for key in data)


def _of_model(path: Path, content: bytes | None = None) -> Suite:
    from cases.onnx.reading import import_model, load_model

    return Suite(path.stem, cases=import_model(load_model(path, content), str(path), guess=True).cases())


def parse_suite(data: bytes, filename: str, *, on_disk: bool = False) -> Suite:
    """A suite from the content of a YAML, JSON, ATK, TTK or ONNX file. Only one `on_disk` may name others."""
    if filename.lower().endswith(".onnx"):
        return _of_model(Path(filename), data)
    suite = _parse(data, filename, in_folder=False, on_disk=on_disk)
    assert suite is not None
    return suite


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1 if not path.is_file() else min(path.stat().st_size, MAX_BYTES + 1))
    except OSError as error:
        raise SuiteError(f"cannot be read: {error.strerror}", str(path)) from None


def _load_folder(folder: Path) -> Suite:
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    suites = [suite for path in paths if (suite := _parse(_content(path), str(path), in_folder=True))]
    if not suites:
        raise SuiteError("the folder holds no suite (YAML, JSON, ATK or TTK)", str(folder))
    return Suite(
        folder.resolve().name,
        generate=[replace(entry, seed=suite.seed) for suite in suites for entry in suite.generate],
        cases=[case for suite in suites for case in suite.cases],
        waivers=[waiver for suite in suites for waiver in suite.waivers],
    )


def load_suite(name_or_path: str | Path) -> Suite:
    """A file, a folder of them, or a bundled suite by name."""
    path = Path(name_or_path)
    if path.is_dir():
        return _load_folder(path)
    if not path.exists():
        if str(path) not in bundled_suites():
            beside = [str(other) for other in path.parent.glob("*") if other.suffix.lower() in SUFFIXES]
            raise SuiteError(unknown("suite or file", path, [*bundled_suites(), *beside]))
        path = BUNDLED / f"{path}.yaml"
    if path.suffix.lower() == ".onnx":
        return _of_model(path)
    return parse_suite(_content(path), str(path), on_disk=True)
