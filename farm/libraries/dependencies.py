"""The code that a version loads from its environment. It is fingerprinted, and never copied."""

import os
import platform
import re
import sys
import sysconfig
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from importlib.machinery import PathFinder
from pathlib import Path

from packaging.utils import canonicalize_name

from farm.libraries.fingerprints import (
    Owners,
    distribution_digest,
    file_digest,
    is_from_an_index,
    module_digest,
)

PLATFORM = f"{sys.platform}-{platform.machine()}-{sys.implementation.cache_tag}"
# They are in the farm's own version, and the simulator's fingerprint.
_FARM_PACKAGES = frozenset({"ascendc", "cases", "dashboard", "farm", "npu", "npu_jit"})
# These point at a folder by accident, or differ from one shell to the next.
_INCIDENTAL_VARIABLE = re.compile(
    r"HOME|OLDPWD|PATH|PWD|TMPDIR|_|VIRTUAL_ENV|(_?CONDA|MAMBA|XDG|NPU_FARM)_.*"
)
# In place of a variable: it is found on the import path.
_IMPORT_PATH = "sys.path"


class Kind(StrEnum):
    DISTRIBUTION = "distribution"
    # One that no distribution lists: on PYTHONPATH, or an editable install.
    MODULE = "module"
    # Also any other single file that is used by its path: a Python script, or a program.
    SHARED_LIBRARY = "shared library"


@dataclass(frozen=True, order=True)
class Dependency:
    kind: Kind
    name: str
    digest: str
    # Where it was: a `.dist-info` folder, a module's file, a package's folder, or a library's file.
    path: str
    # The environment variable that led there, and the rest of the way. Without one, the path is fixed.
    found_by: str = ""
    below: str = ""
    # Only for a distribution.
    release: str = ""
    # It was published, and not built or copied here.
    from_an_index: bool = False
    platform: str = PLATFORM

    @property
    def key(self) -> tuple[Kind, str]:
        return self.kind, self.name

    @property
    def title(self) -> str:
        return f"{self.name} {self.release}" if self.release else f"{self.name} ({self.path})"

    def is_same_as(self, other: "Dependency") -> bool:
        """One release has other files on another platform, such as a worker with an ARM processor."""
        if self.platform != other.platform and self.release:
            return self.release == other.release
        return self.digest == other.digest

    def is_among(self, others: Iterable["Dependency"]) -> bool:
        return any(self.is_same_as(other) for other in others if other.key == self.key)

    def namesake_in(self, others: Iterable["Dependency"]) -> "Dependency | None":
        return next((other for other in others if other.key == self.key), None)

    def as_it_is_now(self) -> "Dependency | None":
        """What a host that started here and now would load in its place."""
        if self.found_by == _IMPORT_PATH and self.kind is Kind.MODULE:
            return fingerprint_module(self.name)
        if self.found_by == _IMPORT_PATH:
            return fingerprint_module(self.below) if self.below else _installed(self.name)
        places = (
            [start / self.below for start in _paths_in(self.found_by)] if self.found_by else [Path(self.path)]
        )
        path = next((place for place in places if place.exists()), None)
        return _fingerprint(self.kind, self.name, path) if path else None


def changes(dependencies: Iterable[Dependency]) -> Iterator[str]:
    """How this environment differs from the one in which they were loaded."""
    for one in dependencies:
        if (now := one.as_it_is_now()) is None:
            yield f"it loaded {one.title}, which is not here"
        elif not one.is_same_as(now):
            yield difference(one, now)


def difference(then: Dependency, now: Dependency) -> str:
    if then.title == now.title:
        return f"it loaded {then.title}, whose files here are different"
    return f"it loaded {then.title}, and here that is {now.title}"


def fingerprint_modules(names: Iterable[str]) -> tuple[Dependency, ...]:
    """Of those that this environment has, without importing them."""
    owners = Owners()
    found = (
        fingerprint_module(name, owners) for name in sorted(names) if name not in sys.stdlib_module_names
    )
    return tuple(sorted({one.key: one for one in found if one}.values()))


def fingerprint_module(name: str, owners: Owners | None = None) -> Dependency | None:
    path = _find_module(name)
    if path is None or _is_the_farms(name, path):
        return None
    if info := (owners or Owners()).of(_file_of(path)):
        return replace(_fingerprint(Kind.DISTRIBUTION, "", info), found_by=_IMPORT_PATH, below=name)
    return replace(_fingerprint(Kind.MODULE, name, path), found_by=_IMPORT_PATH)


def fingerprint_loaded(loaded: Iterable[tuple[str, str]], checked: Container[Path]) -> list[Dependency]:
    """From what a host reports: a module's name and file, or no name and a shared library's file.

    The distributions whose folders are `checked` are left out.
    """
    owners, found = Owners(), dict[Path, Dependency]()
    for name, file in loaded:
        path = Path(file).parent if Path(file).stem == "__init__" else Path(file)
        if _is_the_farms(name, path):
            continue
        if info := owners.of(Path(file)):
            kind, path = Kind.DISTRIBUTION, info
        else:
            kind = Kind.MODULE if name else Kind.SHARED_LIBRARY
        # An extension module is a shared library too, and modules are reported first.
        if path not in checked and found.keys().isdisjoint([path, *path.parents]):
            found[path] = _with_way_to_find(_fingerprint(kind, name or path.name, path), name, Path(file))
    return list(found.values())


def _fingerprint(kind: Kind, name: str, path: Path) -> Dependency:
    if kind is Kind.DISTRIBUTION:
        name, _, release = path.stem.partition("-")
        digest, indexed = distribution_digest(path), is_from_an_index(path)
        return Dependency(
            kind, canonicalize_name(name), digest, str(path), release=release, from_an_index=indexed
        )
    digest = module_digest(path) if kind is Kind.MODULE else file_digest(str(path))
    # A system's package manager may leave no list of files.
    return Dependency(
        kind, name, digest, str(path), from_an_index=any(path.parent.glob(f"{name}-*.egg-info"))
    )


def _with_way_to_find(dependency: Dependency, module: str, file: Path) -> Dependency:
    path, is_distribution = Path(dependency.path), dependency.kind is Kind.DISTRIBUTION
    if module and (found := _find_module(module)) and _file_of(found).resolve() == file:
        return replace(dependency, found_by=_IMPORT_PATH, below=module * is_distribution)
    if is_distribution and path.parent in (Path(folder).resolve() for folder in _import_path()):
        return replace(dependency, found_by=_IMPORT_PATH)
    starts = [
        (len(start.parts), variable, start)
        for variable in os.environ
        if not _INCIDENTAL_VARIABLE.fullmatch(variable)
        for start in _paths_in(variable)
        if path.is_relative_to(start) and _is_close(start, path)
    ]
    if not starts:
        return dependency
    _, variable, start = max(starts)
    return replace(dependency, found_by=variable, below=str(path.relative_to(start)))


def _is_close(start: Path, path: Path) -> bool:
    """A variable that holds `/usr`, or a folder far above the file, is not how the file was found."""
    return len(start.parts) > 2 and len(path.relative_to(start).parts) <= 3


def _paths_in(variable: str) -> list[Path]:
    entries = os.environ.get(variable, "").split(os.pathsep)
    return [Path(entry).resolve() for entry in entries if os.path.exists(entry)]  # noqa: PTH110


def _import_path() -> list[str]:
    """A host's, which does not begin with the folder of a script as this process's does."""
    standard_library = sysconfig.get_path("stdlib")
    installed = sys.path[sys.path.index(standard_library) :] if standard_library in sys.path else sys.path
    return [*map(str, _paths_in("PYTHONPATH")), *installed]


def _find_module(name: str) -> Path | None:
    """Its file, or a package's folder."""
    PathFinder.invalidate_caches()
    spec, folders = None, _import_path()
    for part in name.split("."):
        if (spec := PathFinder.find_spec(part, folders)) is None:
            break
        # A namespace package looks for its folders on this process's path again, so they are listed here.
        folders = [str(Path(folder, part)) for folder in folders]
    if spec is None and "." not in name:
        # An editable install may add a finder of its own.
        for finder in (one for one in sys.meta_path if "editable" in repr(one).lower()):
            with suppress(ImportError):
                spec = spec or finder.find_spec(name, None)
    if spec is None or spec.origin is None:
        return None
    return Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)


def _file_of(module: Path) -> Path:
    return module / "__init__.py" if module.is_dir() else module


def _installed(name: str) -> Dependency | None:
    for folder in _import_path():
        for record in Path(folder).glob("*.dist-info/RECORD"):
            if canonicalize_name(record.parent.stem.partition("-")[0]) == name:
                return _fingerprint(Kind.DISTRIBUTION, name, record.parent)
    return None


def _is_the_farms(name: str, path: Path) -> bool:
    return name in _FARM_PACKAGES and path.resolve().parent == Path(__file__).resolve().parents[2]
