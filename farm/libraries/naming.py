"""What the text after `--lib` means."""

import difflib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from farm.errors import UsageError
from farm.identity import package_folder
from farm.libraries import releases
from farm.libraries.ascendc.finding import snapshot_of_operators
from farm.libraries.built_in import (
    BUILT_IN_ADAPTERS,
    OPSNN,
    built_in_module,
    distribution_of,
    installed_snapshot,
    library_name,
    plain_package_of,
)
from farm.libraries.commit_tree import CommitTree
from farm.libraries.git import Repository
from farm.libraries.projects import Project, snapshot_of_adapter, snapshot_of_project
from farm.libraries.snapshot import Snapshot
from farm.libraries.trees import FolderTree, Tree, joined
from farm.project.settings import FILENAME
from farm.secrets import redact
from farm.settings import Settings


def snapshot_of(text: str, settings: Settings, newer: Snapshot | None = None) -> Snapshot:
    """`newer` is the other side of a comparison: a commit without a farm.toml uses that side's."""
    named, wanted = (text, []) if _path(text) else releases.split_requirements(text)
    if wanted and not named:
        return releases.snapshot_of_release(wanted, text, settings)
    named = plain_package_of(text) or named
    if module := built_in_module(named):
        return _built_in(named, module, wanted, text, settings)
    if named == OPSNN and not wanted:
        installed = Project(_folder_tree(package_folder(OPSNN).resolve().parent, settings))
        return replace(_from_project(installed, own_environment=False), origin=OPSNN)
    if path := _path(named):
        return _from_path(path, wanted, settings)
    if "@" in named:
        place, _, ref = named.rpartition("@")
        if redact(named) != named and redact(place) == place:
            raise UsageError(f"{redact(named)}: add the commit, tag or branch, as in URL@main")
        return snapshot_at(Repository(_project_place(place or "."), settings), ref, newer, wanted)
    # A bare name is never installed: a typing slip must not run a stranger's package.
    raise UsageError(f"no library {redact(named)!r}. {_what_was_meant(named, settings)}")


def snapshot_at(
    repository: Repository, ref: str, newer: Snapshot | None = None, wanted: Sequence[Requirement] = ()
) -> Snapshot:
    commit = repository.commit(ref)
    tree = CommitTree(repository, commit.id)
    if repository.adapter and not tree.is_file(joined(tree.folder, repository.adapter)):
        raise UsageError(f"{repository.name}: commit {commit.id[:10]} does not hold this file")
    if repository.adapter:
        snapshot = snapshot_of_adapter(tree, repository.adapter, own_environment=bool(wanted))
    else:
        snapshot = _from_project(_project_at(tree, repository, newer), own_environment=bool(wanted))
    moves = ref.startswith(("HEAD", "@")) or commit.id.startswith(ref)
    placed = replace(
        snapshot,
        origin=f"{repository.name}@{commit.id}",
        label=commit.id[:10] if moves else ref,
        commit=commit.id,
        commit_time=commit.time,
        commit_depth=commit.depth,
    )
    return releases.with_requirements(placed, wanted, repository.settings)


def _path(text: str) -> Path | None:
    """The folder, adapter, wheel or farm.toml that the text names, if it exists."""
    with suppress(OSError, RuntimeError):
        path = Path(_project_place(text)).expanduser()
        if text and (path.is_dir() or (path.is_file() and path.suffix in (".py", ".whl"))):
            return path.resolve()
    return None


def _project_place(place: str) -> str:
    """A farm.toml, and the opsnn package's own folder, stand for the folder that holds them."""
    path = Path(place).expanduser().resolve()
    is_package = path.name == OPSNN and (path / "__init__.py").is_file() and not (path / OPSNN).is_dir()
    return str(path.parent) if is_package or (path.name == FILENAME and path.is_file()) else place


def _folder_tree(folder: Path, settings: Settings) -> Tree:
    return FolderTree(folder, settings.home.expanduser().resolve())


def _built_in(name: str, module: str, wanted: list[Requirement], text: str, settings: Settings) -> Snapshot:
    if not wanted:
        return installed_snapshot(name, module)
    package = distribution_of(name)
    if package and not any(releases.name_of(one).startswith(package) for one in wanted):
        wanted = [Requirement(package), *wanted]
    return releases.with_requirements(Snapshot(library_name(name), "", module, origin=text), wanted, settings)


def _from_path(path: Path, wanted: Sequence[Requirement], settings: Settings) -> Snapshot:
    if path.is_dir():
        snapshot = _from_project(Project.of(_folder_tree(path, settings)), own_environment=bool(wanted))
    elif path.suffix == ".whl":
        return releases.snapshot_of_wheel(path, wanted, settings)
    else:
        snapshot = snapshot_of_adapter(
            _folder_tree(path.parent, settings), path.name, own_environment=bool(wanted)
        )
    return releases.with_requirements(replace(snapshot, origin=str(path)), wanted, settings)


def _from_project(project: Project, *, own_environment: bool) -> Snapshot:
    snapshot = None if project.has_opsnn or project.has_adapter else snapshot_of_operators(project)
    if snapshot := snapshot or snapshot_of_project(project, own_environment=own_environment):
        return snapshot
    raise UsageError(
        f"{project.tree.name} holds no {OPSNN}/ package, no Ascend C operator (op_host/ beside op_kernel/) "
        f"and no {FILENAME}. "
        f"For another library, add a {FILENAME} or name its adapter file."
    )


def _project_at(tree: Tree, repository: Repository, newer: Snapshot | None) -> Project:
    project = Project.of(tree)
    if project.text:
        return project
    if not (newer and newer.project_text):
        newer = _newest_project(repository)
    if newer is None or (project.has_opsnn and newer.module != OPSNN and newer.place != repository.name):
        return project
    return Project(tree, newer.project_text, newer)


def _newest_project(repository: Repository) -> Snapshot | None:
    """The working folder, or a URL's default branch, if it has a farm.toml."""
    if repository.working_folder and repository.git.top():
        tree = _folder_tree(repository.working_folder, repository.settings)
    else:
        tree = CommitTree(repository, repository.commit("HEAD").id)
    project = Project.of(tree)
    if not project.text:
        return None
    return replace(_from_project(project, own_environment=True), origin=repository.name)


def _what_was_meant(text: str, settings: Settings) -> str:
    path = Path(text)
    with suppress(UsageError):
        Repository(".", settings).commit(text)
        return f"For that commit of this repository, write .@{text}, or ADAPTER.py@{text}"
    beside = [str(one) for one in path.parent.glob("*") if one.suffix in (".py", ".whl")]
    if nearest := difflib.get_close_matches(text.lower(), [OPSNN, *BUILT_IN_ADAPTERS, *beside], n=1):
        return f"Did you mean {nearest[0]}?"
    missing = (path.suffix in (".py", ".whl") or "/" in text) and not path.exists()
    return "There is no such file or folder. " * missing + (
        f"Name opsnn, onnxruntime, torch, array-api:MODULE, a folder that holds {FILENAME} or opsnn/, "
        "PATH@REF, an adapter .py file, a wheel, or requirements such as onnxruntime==1.20.1."
    )
