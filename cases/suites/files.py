"""One file as a suite: in our own format, one of CANN's, or an ONNX model."""

from pathlib import Path

from cases.errors import NoSuiteError, SuiteError
from cases.suites.recognising import is_our_suite, was_meant_as_suite
from cases.suites.suite import Suite
from cases.text_files import decoded

TABLES = (".csv", ".tsv")
SUFFIXES = (".yaml", ".yml", ".json", *TABLES)
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".et")
MAX_BYTES = 200_000_000
_SPREADSHEET_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_LFS_POINTER = b"version https://git-lfs"


def content_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1 if not path.is_file() else min(path.stat().st_size, MAX_BYTES + 1))
    except OSError as error:
        raise SuiteError(f"cannot be read: {error.strerror}", str(path)) from None


def suite_of_model(path: Path, content: bytes | None = None) -> Suite:
    from cases.onnx.reading import import_model, load_model

    return Suite(path.stem, cases=import_model(load_model(path, content), str(path)).cases())


def parse_suite(data: bytes, filename: str, *, on_disk: bool = False, in_folder: bool = False) -> Suite:
    """A suite from the content of a YAML, JSON, ATK, TTK or ONNX file. Only one `on_disk` may name others.

    Raises NoSuiteError for a file that is something else. A file that the user named, and so is not
    `in_folder`, is taken for a suite as far as possible, so that the error says what it lacks.
    """
    path = Path(filename)
    suffix = path.suffix.lower()
    if suffix == ".onnx":
        return suite_of_model(path, data)
    if suffix in SPREADSHEETS or data.startswith(_SPREADSHEET_SIGNATURES):
        raise NoSuiteError("a spreadsheet, which is not read: save each sheet of cases as CSV", filename)
    text = decoded(data[:MAX_BYTES])
    if problem := _why_unreadable(data, text):
        raise (SuiteError if was_meant_as_suite(text, path) else NoSuiteError)(problem, filename)
    if suffix in TABLES or (suffix == ".txt" and "testcase_name" in text):
        from cases.opsnn_files import read_ttk

        return Suite(path.stem, cases=read_ttk(text, filename, results_too=not in_folder))
    return _of_document(text, filename, on_disk=on_disk, in_folder=in_folder)


def _why_unreadable(data: bytes, text: str) -> str | None:
    if len(data) > MAX_BYTES:
        return f"a suite file may have {MAX_BYTES:,} bytes: split it"
    if data.startswith(_LFS_POINTER):
        return "a Git LFS pointer: run `git lfs pull`"
    if not text.strip():
        return "not text: save it as UTF-8" if data.strip(b"\xef\xbb\xbf \t\r\n") else "the file is empty"
    return None


def _of_document(text: str, filename: str, *, on_disk: bool, in_folder: bool) -> Suite:
    from cases.suites.document import Document

    path = Path(filename)
    try:
        document = Document(text, filename)
    except SuiteError:
        if in_folder and not was_meant_as_suite(text, path):
            raise NoSuiteError("no suite, and not one YAML or JSON document", filename) from None
        raise
    if isinstance(document.data, list):
        from cases.opsnn_files import is_atk, read_atk

        if is_atk(document.data):
            return Suite(path.stem, cases=read_atk(document.data, filename, document.line_of_item))
    if in_folder and not (is_our_suite(document.data) or ".farm" in path.suffixes):
        raise NoSuiteError("YAML or JSON that is no suite", filename)
    from cases.suites.suite_reader import read_suite  # late: pydantic is slow to import
    from cases.suites.tensor_files import TensorFiles

    return read_suite(document, path.stem, TensorFiles(path.parent if on_disk else None))
