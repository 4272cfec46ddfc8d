"""Makes a version importable on this machine."""

import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path

from farm.errors import LoadError
from farm.libraries import environments
from farm.libraries.building import BuildError, built
from farm.libraries.dependency_watch import DependencyWatch
from farm.libraries.snapshot import Snapshot, import_folders, title_of, unpack
from farm.project.settings import ProjectSettings
from farm.settings import PREFIX, Settings


@dataclass(frozen=True)
class Installation:
    """All that a host needs in order to load one version."""

    title: str
    module: str
    python: Path
    # Where the version's files are.
    folder: Path | None
    # More folders for `sys.path`, ahead of that one.
    paths: Sequence[Path] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    # The host's working directory, if it is not the farm's.
    start_in: Path | None = None
    # The tables of its farm.toml.
    project: ProjectSettings = field(default_factory=ProjectSettings, compare=False)
    # Is told what the host loads from the environment. Raises LoadError if that is not this version's.
    on_loaded: Callable[[Sequence[tuple[str, str]]], None] | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Recipe:
    """A snapshot without its files, which are fetched only if this machine has not unpacked them."""

    snapshot: Snapshot
    digest: str
    content_digest: str
    fetch: Callable[[], Snapshot]


def install(snapshot: Snapshot, settings: Settings, *, is_replay: bool = False) -> Installation:
    recipe = Recipe(replace(snapshot, files={}), snapshot.digest, snapshot.content_digest, lambda: snapshot)
    return install_recipe(recipe, DependencyWatch(snapshot, settings, is_replay=is_replay), settings)


def install_recipe(recipe: Recipe, watch: DependencyWatch, settings: Settings) -> Installation:
    """LoadError if this machine cannot run exactly that version."""
    snapshot = recipe.snapshot
    title = f"{snapshot.library} {title_of(snapshot.label, recipe.digest)}"
    _check_installed(snapshot, title)
    watch.check_environment(title)
    has_files = recipe.content_digest != snapshot.content_digest
    folder = _unpacked(recipe, settings) if has_files and not snapshot.build else None
    python = Path(sys.executable)
    if snapshot.requirements:
        is_wheel = folder and not (snapshot.requested or snapshot.project_text)
        wheels = [str(wheel) for wheel in folder.glob("*.whl")] if folder and is_wheel else []
        python = environments.python_with([*wheels, *snapshot.requirements], settings)
        folder = None if wheels else folder
    installation = Installation(title, snapshot.module, python, None, on_loaded=watch.listener(title))
    if not snapshot.build:
        return in_folder(installation, snapshot, folder) if folder else installation
    try:
        build = built(recipe.content_digest, recipe.fetch, python, settings)
    except BuildError as error:
        raise BuildError(f"{title} does not build: {error}") from None
    installation = in_folder(installation, snapshot, build.source)
    return replace(
        installation,
        paths=(build.packages, *installation.paths),
        start_in=build.source / snapshot.project_folder,
    )


def in_folder(installation: Installation, snapshot: Snapshot, folder: Path) -> Installation:
    """The installation, with the version's files in that folder."""
    paths = import_folders(snapshot.module, snapshot.project_folder) if snapshot.project_text else []
    return replace(
        installation,
        folder=folder,
        project=snapshot.project,
        paths=tuple(folder / path for path in paths),
        environment={f"{PREFIX}PROJECT_FOLDER": str(folder / snapshot.project_folder)},
    )


def _check_installed(snapshot: Snapshot, title: str) -> None:
    for name, wanted in snapshot.installed.items():
        if wanted not in map(environments.installed_digest, metadata.distributions(name=name)):
            advice = f"Name it as {name}=={snapshot.number}, so that each machine installs its own."
            raise LoadError(f"{title} is not the {name} that this machine has installed. {advice}")


def _unpacked(recipe: Recipe, settings: Settings) -> Path:
    parent = settings.folder("libraries")
    folder = parent / recipe.content_digest
    if not folder.is_dir():
        with tempfile.TemporaryDirectory(dir=parent) as scratch:
            unpack(recipe.fetch().files, Path(scratch, folder.name))
            with suppress(OSError):  # Another process got there first.
                Path(scratch, folder.name).rename(folder)
    return folder


def working_folder(snapshot: Snapshot) -> Path | None:
    """The folder that the snapshot was taken from, if its files are still the same there.

    None for a project that is built: what was built there may be older than those files.
    """
    origin = Path(snapshot.origin)
    folder = origin.parent if origin.suffix == ".py" else origin
    for _ in Path(snapshot.project_folder).parts:
        folder = folder.parent
    paths = {folder / name: content for name, content in snapshot.files.items()}
    same = (
        origin.is_absolute()
        and paths
        and all(path.is_file() and path.read_bytes() == content for path, content in paths.items())
    )
    return folder if same and not snapshot.build else None
