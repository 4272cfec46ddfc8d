"""Imports the library under test."""

import importlib
import importlib.util
import site
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType


def load(module: str, folder: str | None, paths: Sequence[str] = ()) -> ModuleType:
    """What follows a colon in `module` is given to the adapter's `use`: the library that it is to adapt."""
    module, _, adapted = module.partition(":")
    if folder is not None:
        sys.path.insert(0, folder)
    sys.path[:0] = paths
    for path in paths:
        if path.endswith("site-packages"):
            site.addsitedir(path)
    if folder is not None and module.endswith(".py"):
        # By path, and under a name of its own: an adapter may be named after what it imports.
        spec = importlib.util.spec_from_file_location("adapter_under_test", Path(folder, module))
        assert spec is not None and spec.loader is not None
        library = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(library)
    else:
        library = importlib.import_module(module)
    if adapted:
        library.use(adapted)
    elif folder is not None and "." not in module and not Path(library.__file__ or "").is_relative_to(folder):
        raise ImportError(f"{module} came from {library.__file__}, not from the snapshot")
    if not any(callable(getattr(library, name, None)) for name in ("run", "load_onnx")):
        raise ImportError(f"{module} has no function run(op, inputs, attrs) or load_onnx(model)")
    return library
