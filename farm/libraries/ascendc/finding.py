"""A snapshot of the operator projects in a folder: their sources, what those include, and nothing else."""

import posixpath
from collections import Counter
from dataclasses import replace

from ascendc.project import manifest
from ascendc.project.manifest import Manifest, OperatorSources
from cases.errors import unknown
from farm.errors import UsageError
from farm.libraries.ascendc.build_options import auto_sync_of, defines_in, host_defines, kernel_options
from farm.libraries.ascendc.includes import SourceFiles
from farm.libraries.ascendc.layout import OperatorProject, project_folders
from farm.libraries.built_in import ASCENDC_ADAPTER
from farm.libraries.projects import Project, spec_files
from farm.libraries.snapshot import Snapshot
from farm.libraries.trees import Tree, joined
from farm.project.settings import FILENAME


def snapshot_of_operators(project: Project) -> Snapshot | None:
    """None if the folder holds no operator project."""
    tree = project.tree
    folders = list(project_folders(tree, tree.folder)) if tree.is_folder(tree.folder) else []
    if not folders:
        return None
    files = SourceFiles(tree, _top_of_sources(tree), _include_folders(project))
    projects = [OperatorProject(files, folder) for folder in folders]
    found = [(one, name) for one in projects for name in one.operators]
    if not found:
        raise UsageError(f"{tree.name}: no source in op_host/ defines an operator with OP_ADD")
    counts = Counter(name for _, name in found)
    # An older commit, which borrows the farm.toml, may not have the operator yet.
    for listed_name in () if project.newer else project.settings.ascendc.operators:
        if listed_name not in counts:
            raise UsageError(
                f"{tree.name}/{FILENAME}: ascendc.operators: {unknown('operator', listed_name, counts)}"
            )
    operators = {
        joined(posixpath.relpath(f"/{one.folder}", f"/{tree.folder}") * (counts[name] > 1), name): (
            _sources_of(project, one, name)
        )
        for one, name in found
    }
    used = files.reached_from(path for one in operators.values() for path in one.paths)
    snapshot = project.snapshot([*used, *spec_files(project)], tree.folder_name, ASCENDC_ADAPTER)
    start = len(tree.folder) - len(snapshot.project_folder) if snapshot.project_folder else len(tree.folder)

    def name(path: str) -> str:
        return path[start:].lstrip("/")

    listed = Manifest(
        {key: one.renamed(name) for key, one in operators.items()},
        {name(path): {text: name(to) for text, to in files.includes[path].items()} for path in used},
        [name(one.folder) for one in projects if one.lacks_a_definition],
    )
    return replace(snapshot, files={**snapshot.files, manifest.FILENAME: listed.to_bytes()})


def _sources_of(project: Project, folder: OperatorProject, name: str) -> OperatorSources:
    settings = project.settings.ascendc
    options = kernel_options(folder.files, folder.folder, name)
    auto_sync = next(
        (one for one in (settings.of(name).auto_sync, settings.auto_sync) if one is not None), None
    )
    host = folder.host_sources(name)
    helpers = folder.helper_sources(host)
    for_graphs = [path for path in host if folder.is_for_graphs(path)]
    return OperatorSources(
        name,
        [path for path in host if path not in for_graphs],
        [*for_graphs, *helpers],
        folder.kernel_sources(name),
        auto_sync_of(folder.files, name, options) if auto_sync is None else auto_sync,
        [*host_defines(folder.files, [*host, *helpers]), *settings.defines],
        [*defines_in(options), *settings.defines],
    )


def _include_folders(project: Project) -> list[str]:
    folders = {name: project.path(name) for name in project.settings.ascendc.include}
    for name, path in folders.items():
        # An older commit, which borrows the farm.toml, may not have the folder yet.
        if path.startswith(("../", "/")) or not (project.newer or project.tree.is_folder(path)):
            raise UsageError(
                f"{project.tree.name}/{FILENAME}: ascendc.include: the project has no folder {name}"
            )
    return list(folders.values())


def _top_of_sources(tree: Tree) -> str:
    """The repository; outside one, the highest folder of the CMake project that the named folder is in."""
    if tree.is_repository:
        return ""
    parts = tree.folder.split("/")
    above = ["/".join(parts[:count]) for count in range(max(2, len(parts) - 4), len(parts))]
    return next((folder for folder in above if tree.is_file(joined(folder, "CMakeLists.txt"))), tree.folder)
