"""Snapshots of a folder or a commit: an opsnn package, an adapter, or a project with a farm.toml."""

import posixpath
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Self

from farm.errors import UsageError
from farm.libraries.adapter_files import AdapterFiles, adapter_files
from farm.libraries.built_in import OPSNN, built_in_module, distribution_of, installed_snapshot, library_name
from farm.libraries.dependencies import fingerprint_modules
from farm.libraries.snapshot import Snapshot, declared_version, import_folders, is_own_file
from farm.libraries.trees import Tree, joined
from farm.project.settings import FILENAME, ProjectSettings, parse, text_of

DEFAULT_ADAPTER = "adapter.py"


@dataclass(frozen=True)
class Project:
    """A tree's named folder, and the text of the farm.toml that holds for it, which may be empty."""

    tree: Tree
    text: str = ""
    # For a commit that is older than the farm.toml: the version that it was taken from.
    newer: Snapshot | None = None

    @classmethod
    def of(cls, tree: Tree) -> Self:
        path = joined(tree.folder, FILENAME)
        if not tree.is_file(path):
            return cls(tree)
        # Never empty, since even an empty file makes the folder a project.
        return cls(tree, text_of(tree.read(path), f"{tree.name}/{FILENAME}") or "\n")

    @property
    def settings(self) -> ProjectSettings:
        return parse(self.text)

    @property
    def has_opsnn(self) -> bool:
        return self.tree.is_file(self.path(OPSNN, "__init__.py"))

    def may_have_adapter(self, path: str) -> bool:
        """False if the settings are those of another library in the folder."""
        own = self.path(self.settings.adapter or DEFAULT_ADAPTER)
        return own == path or not (self.settings.adapter or self.has_opsnn or self.tree.is_file(own))

    @property
    def has_adapter(self) -> bool:
        return bool(self.settings.adapter or (self.text and self.holds(self.path(DEFAULT_ADAPTER))))

    def path(self, *parts: str) -> str:
        """A path of the project as one of the tree."""
        return joined(self.tree.folder, *parts)

    def snapshot(
        self, paths: Iterable[str], library: str, module: str, reached: Iterable[str] = ()
    ) -> Snapshot:
        """These files of the tree, named from the lowest folder that holds them all and the project."""
        contents = self._borrowed_files() | self.tree.contents(sorted(set(paths)))
        top = posixpath.commonpath([self.tree.folder, *map(posixpath.dirname, contents)])

        def name(path: str) -> str:
            return path.removeprefix(top).lstrip("/")

        runnable = filter(self.tree.is_executable, set(paths)) if self.settings.build else ()
        return Snapshot(
            self.settings.name or library,
            "",
            name(module) if module.endswith(".py") else module,
            {name(path): content for path, content in contents.items()},
            executables=tuple(sorted(map(name, runnable))),
            reached=tuple(map(name, reached)),
            project_text=self.text,
            project_folder=name(self.tree.folder),
            origin=self.tree.name,
        )

    def _borrowed_files(self) -> dict[str, bytes]:
        """The newer version's adapter and specs if this one lacks them, and any folder new with them."""
        if self.newer is None:
            return {}
        wanted = [self.path(one) for one in (self.settings.adapter or DEFAULT_ADAPTER, *self.settings.specs)]
        missing = [path for path in wanted if not self.tree.is_file(path)]
        folders = {posixpath.dirname(path) for path in missing}
        new_folders = tuple(f"{folder}/" for folder in folders if not self.tree.is_folder(folder))
        start = f"/{self.newer.project_folder}"
        files = {
            self.path(posixpath.relpath(f"/{name}", start)): one for name, one in self.newer.files.items()
        }
        return {path: one for path, one in files.items() if path in missing or path.startswith(new_folders)}

    def holds(self, path: str) -> bool:
        return self.tree.is_file(path) or path in self._borrowed_files()


def of_opsnn(snapshot: Snapshot) -> Snapshot:
    number = declared_version(snapshot.files.get(joined(snapshot.project_folder, OPSNN, "__init__.py"), b""))
    return replace(snapshot, label=number, number=number)


def snapshot_of_adapter(tree: Tree, filename: str, *, own_environment: bool) -> Snapshot:
    """An adapter as it stands, with no build. A farm.toml beside it still says what it is allowed."""
    project, adapter = Project.of(tree), joined(tree.folder, filename)
    if not is_own_file(PurePath(filename)):
        raise UsageError(f"{tree.name}/{filename}: an adapter cannot be a hidden file")
    if not project.may_have_adapter(adapter):
        project = Project(tree)
    own = adapter_files(tree, adapter, [tree.folder])
    snapshot = project.snapshot([*own.paths, *spec_files(project)], PurePath(filename).stem, adapter)
    outside = () if own_environment or project.settings.requires else own.outside_modules
    return _with_adapter_facts(replace(snapshot, executables=()), outside)


def snapshot_of_project(project: Project, *, own_environment: bool) -> Snapshot | None:
    """None if the folder holds no library."""
    tree, settings = project.tree, project.settings
    if project.has_opsnn and not settings.adapter:
        paths = _sources(project) if settings.build else tree.files(project.path(OPSNN))
        snapshot = project.snapshot([*paths, *spec_files(project)], OPSNN, OPSNN)
        return replace(of_opsnn(snapshot), build=settings.build)
    if not project.text:
        return None
    # Only then can it be told, without running the code, which of the environment's packages it will load.
    as_installed = not (own_environment or settings.requires or settings.build)
    if module := built_in_module(settings.adapter):
        return _with_built_in_adapter(project, module, as_installed=as_installed)
    adapter = _path_of(project, "adapter", settings.adapter or DEFAULT_ADAPTER)
    own = AdapterFiles([])
    if tree.is_file(adapter):
        own = adapter_files(tree, adapter, import_folders(adapter, tree.folder))
    # What was built by hand is usually ignored by git, and counts only if the farm does not build.
    reached = [] if settings.build else own.paths
    paths = [*_sources(project), *spec_files(project), *own.paths[:1], *reached]
    snapshot = replace(project.snapshot(paths, tree.folder_name, adapter, reached), build=settings.build)
    return _with_adapter_facts(snapshot, own.outside_modules if as_installed else ())


def _with_built_in_adapter(project: Project, module: str, *, as_installed: bool) -> Snapshot:
    tree, name = project.tree, project.settings.adapter
    top_module = library_name(name).partition(".")[0].partition(":")[0]
    places = [joined(folder, top_module) for folder in import_folders(module, tree.folder)]
    is_own = any(tree.is_folder(path) or tree.is_file(f"{path}.py") for path in places)
    has_code = project.settings.build or (is_own and not distribution_of(name))
    paths = [*(_sources(project) if has_code else ()), *spec_files(project)]
    snapshot = project.snapshot(paths, tree.folder_name if has_code else library_name(name), module)
    if has_code or not as_installed:
        return replace(snapshot, imports=(), build=project.settings.build)
    found = installed_snapshot(name, module)
    return replace(
        snapshot, label=found.label, number=found.number, installed=found.installed, imports=found.imports
    )


def _with_adapter_facts(snapshot: Snapshot, outside_modules: Collection[str]) -> Snapshot:
    number = declared_version(snapshot.files[snapshot.module])
    return replace(snapshot, label=number, number=number, imports=fingerprint_modules(outside_modules))


def _sources(project: Project) -> list[str]:
    """A build may need a hidden file that is committed, but never the secrets in a `.env`."""
    start = len(project.tree.folder)
    return [
        path
        for path in project.tree.source_files(project.tree.folder)
        if is_own_file(PurePath(path[start:]))
        or (project.settings.build and not posixpath.basename(path).startswith(".env"))
    ]


def spec_files(project: Project) -> list[str]:
    tree, specs = project.tree, [_path_of(project, "specs", name) for name in project.settings.specs]
    own = (adapter_files(tree, spec, [posixpath.dirname(spec)]) for spec in specs if tree.is_file(spec))
    return [path for one in own for path in one.paths]


def _path_of(project: Project, key: str, name: str) -> str:
    path = project.path(name)
    if not name.endswith(".py") or posixpath.isabs(name) or path.startswith("../"):
        choices = ', "torch", "onnxruntime" or "array-api:MODULE"' if key == "adapter" else ""
        problem = f"{name!r} must be the relative path of a .py file of the project{choices}"
    elif not project.holds(path):
        problem = f"there is no file {name}. Give its path, from the folder of the {FILENAME}."
    else:
        return path
    raise UsageError(f"{project.tree.name}/{FILENAME}: {key}: {problem}")
