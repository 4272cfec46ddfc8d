"""An adapter: opsnn with one edit, imported afresh on `configure`, so that one host can try many mutants.

With `trace` set it reports which of opsnn's functions each call entered.
"""

import importlib
import sys
from collections.abc import Callable, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

_PACKAGE = "opsnn"


class _Edited(SourceFileLoader):
    edit: dict[str, Any]

    def get_code(self, fullname: str) -> CodeType:
        source, edit = Path(self.path).read_bytes(), self.edit
        return compile(
            source[: edit["start"]] + edit["text"].encode() + source[edit["stop"] :], self.path, "exec"
        )


class _Library(MetaPathFinder):
    def __init__(self) -> None:
        self.folder = ""
        self.edit: dict[str, Any] | None = None
        self.entered: set[CodeType] | None = None
        self.module: ModuleType

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] != _PACKAGE:
            return None
        spec = PathFinder.find_spec(name, path or [self.folder])
        if spec and spec.origin and self.edit and Path(spec.origin) == Path(self.folder, self.edit["path"]):
            spec.loader = loader = _Edited(name, spec.origin)
            loader.edit = self.edit
        return spec

    def traced(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if (entered := self.entered) is None:
            return function(*arguments)

        def note(frame: FrameType, _event: str, _argument: Any) -> None:
            entered.add(frame.f_code)

        entered.clear()
        sys.settrace(note)
        try:
            return function(*arguments)
        finally:
            sys.settrace(None)


_library = _Library()
sys.meta_path.insert(0, _library)


def configure(options: dict[str, Any]) -> None:
    mutation = options.pop("mutation")
    _library.folder, _library.edit = mutation["folder"], mutation.get("edit")
    _library.entered = set() if mutation.get("trace") else None
    # Also empties the library's caches, which would hide a function from the next operator's trace.
    for name in [name for name in sys.modules if name.partition(".")[0] == _PACKAGE]:
        del sys.modules[name]
    _library.module = importlib.import_module(_PACKAGE)
    _library.module.configure(options)


def run(op: str, inputs: list[Any], attrs: dict[str, Any]) -> Any:
    return _library.traced(_library.module.run, op, inputs, attrs)


def prepare(op: str, signature: list[Any], attrs: dict[str, Any]) -> Callable[[list[Any]], Any]:
    # Outside the trace: this imports the operator's module, and runs decorators that no case depends on.
    prepared = _library.module.prepare(op, signature, attrs)
    return lambda inputs: _library.traced(prepared, inputs)


def last_report() -> dict[str, Any]:
    prefix = f"{_library.folder}/"
    own = [code for code in _library.entered or () if code.co_filename.startswith(prefix)]
    entered = [[code.co_filename.removeprefix(prefix), code.co_firstlineno] for code in own]
    return dict(_library.module.last_report(), entered=entered)
