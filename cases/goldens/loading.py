"""Running a run's files of specs. What they define is in use only until another run's are."""

import builtins
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from traceback import extract_tb
from types import ModuleType

from cases.catalogue import own_specs
from cases.defining.draw import Call
from cases.defining.registry import IN_USE, REGISTERED
from cases.defining.spec import Spec
from cases.errors import NotCoveredError, SuiteError
from cases.goldens.calling import quietly
from cases.goldens.plain import FAMILY, Golden, golden_spec
from cases.goldens.probing import is_elementwise, may_be_joined
from cases.goldens.spec_files import SpecFiles
from cases.goldens.ttk_scripts import TTK_IN_USE, TtkFunction, TtkScripts

_KEPT_RUNS = 8
_NESTING = ("specs",) * 8  # a script that climbs from its own folder must not reach the shared temporary one
_LOADING = threading.RLock()  # sys.path and sys.modules belong to all threads


class _Loaded:
    def __init__(self, files: SpecFiles) -> None:
        self.specs, self.ttk = dict(own_specs()), TtkScripts()
        self._files = files
        # Python imports from folders, so the files are written out. They go when this object does.
        self._folder = TemporaryDirectory(prefix="farm-specs-")
        self._root = Path(self._folder.name, *_NESTING)
        self._write_files()
        with _LOADING:
            copy_context().run(self._run_scripts)

    def _write_files(self) -> None:
        for name, source in {**self._files.importable, **self._files.scripts}.items():
            if not (path := (self._root / name).resolve()).is_relative_to(self._root.resolve()):
                raise SuiteError("a file of specs must lie inside its project", name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(source, encoding="utf-8")

    def _run_scripts(self) -> None:
        IN_USE.set(self.specs)
        for name, source in self._files.scripts.items():
            try:
                self._run_script(name, source)
            except Exception as error:
                raise self._located(error, name) from None
        for op, golden in self.ttk.goldens.items():
            if op not in self.specs:
                self.specs[op] = _spec_of_ttk(op, golden, has_hook=op in self.ttk.hooks)
        for op, spec in self.specs.items():
            if isinstance(spec, Golden) and may_be_joined(spec):
                self.specs[op] = replace(spec, pointwise=True)

    def _run_script(self, name: str, source: str) -> None:
        module = ModuleType(f"user_specs_{Path(name).stem}")
        module.__file__ = str(self._root / name)
        importer = _Importer(self._root, module.__file__)
        vars(module)["__builtins__"] = importer.own_builtins()
        sys.modules[module.__name__] = module  # dataclasses look for it there
        before = dict(self.specs)
        with quietly(), importer.importing():
            exec(compile(source, name, "exec"), vars(module))
        if not self.ttk.add(vars(module)) and self.specs == before:
            raise SuiteError(
                "it defines no operator: decorate a function with `golden`, `elementwise` or `operator`, "
                "or name it in `__golden__`"
            )

    def _located(self, error: Exception, script: str) -> SuiteError:
        """At the last line that ran in any of the user's files."""
        frames = [
            (frame.filename.removeprefix(f"{self._root}/"), frame.lineno)
            for frame in extract_tb(error.__traceback__)
        ]
        if isinstance(error, SyntaxError):
            frames.append((str(error.filename), error.lineno))
        own = [
            frame for frame in frames if frame[0] in self._files.scripts or frame[0] in self._files.importable
        ]
        problem = str(error) if isinstance(error, SuiteError) else f"{type(error).__name__}: {error}"
        return SuiteError(problem, *(own[-1] if own else (script, None)))


class _Importer:
    """Lets one script import the files beside it, which no other script or run then sees.

    Two operators may each have a `utils.py`, and a script may import inside a function, long after loading.
    """

    def __init__(self, root: Path, script: str) -> None:
        self._root = f"{root}/"
        self._path = [str(Path(script).parent)]
        self._modules: dict[str, ModuleType] = {}

    def own_builtins(self) -> dict[str, object]:
        def import_(name: str, *rest: object, **options: object) -> object:
            if name in sys.modules:
                return builtins.__import__(name, *rest, **options)  # type: ignore[arg-type]
            with self.importing():
                return builtins.__import__(name, *rest, **options)  # type: ignore[arg-type]

        return vars(builtins) | {"__import__": import_}

    def _is_own(self, module: ModuleType) -> bool:
        known = getattr(module, "__dict__", {})
        return str(known.get("__file__") or next(iter(known.get("__path__", ())), "")).startswith(self._root)

    @contextmanager
    def importing(self) -> Iterator[None]:
        with _LOADING:
            path, known = sys.path[:], set(sys.modules)
            sys.path[:0] = self._path
            sys.modules.update(self._modules)
            try:
                yield
            finally:
                for name in [name for name in sys.modules.keys() - known if self._is_own(sys.modules[name])]:
                    self._modules[name] = sys.modules.pop(name)
                self._path = [entry for entry in sys.path if entry not in path] or self._path
                sys.path[:] = path


def _listed_only(*_: object, **__: object) -> Call:
    raise NotCoveredError("its golden script serves only the rows of TTK case files")


def _spec_of_ttk(op: str, golden: TtkFunction, *, has_hook: bool) -> Spec:
    """Cases can be generated only where any inputs of one shape are a legal call."""
    if golden.is_kernel and not has_hook:
        with suppress(SuiteError):
            if is_elementwise(spec := golden_spec(golden.function, op)):
                return spec
    return Spec(op, FAMILY, golden.function, _listed_only, _listed_only, dtypes=())  # type: ignore[arg-type]


_load = lru_cache(maxsize=_KEPT_RUNS)(_Loaded)


def use_specs(files: SpecFiles) -> None:
    """Make these files' operators known in this thread, in place of any that were."""
    loaded = _load(files) if files.scripts else None
    IN_USE.set(loaded.specs if loaded else REGISTERED)
    TTK_IN_USE.set(loaded.ttk if loaded else TtkScripts())
