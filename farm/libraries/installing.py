"""Makes a version importable on this machine."""

import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

from farm.errors import LoadError
from farm.libraries import environments
from farm.libraries.snapshot import Snapshot, title_of, unpack
from farm.settings import Settings


@dataclass(frozen=True)
class Installation:
    """All that a host needs in order to load one version."""

    title: str
    module: str
    python: Path
    folder: Path | None


def install(snapshot: Snapshot, settings: Settings) -> Installation:
    return install_recipe(replace(snapshot, files={}), snapshot.digest, lambda: snapshot, settings)


def install_recipe(
    snapshot: Snapshot, digest: str, fetch: Callable[[], Snapshot], settings: Settings
) -> Installation:
    """For a snapshot without its files, which are fetched only if this machine has not unpacked them."""
    title = f"{snapshot.library} {title_of(snapshot.label, digest)}"
    for name, wanted in snapshot.installed.items():
        if wanted not in map(environments.installed_digest, metadata.distributions(name=name)):
            advice = f"Name it as {name}=={snapshot.number}, so that each machine installs its own."
            raise LoadError(f"{title} is not the {name} that this machine has installed. {advice}")
    has_files = digest != snapshot.digest
    folder = _unpacked(digest, fetch, settings) if has_files else None
    if not snapshot.requirements:
        return Installation(title, snapshot.module, Path(sys.executable), folder)
    wheels = [str(wheel) for wheel in folder.glob("*.whl")] if folder else []
    python = environments.python_with([*wheels, *snapshot.requirements], settings)
    return Installation(title, snapshot.module, python, None)


def _unpacked(digest: str, fetch: Callable[[], Snapshot], settings: Settings) -> Path:
    parent = settings.folder("libraries")
    folder = parent / digest
    if not folder.is_dir():
        with tempfile.TemporaryDirectory(dir=parent) as scratch:
            unpack(fetch().files, Path(scratch, digest))
            with suppress(OSError):  # Another process got there first.
                Path(scratch, digest).rename(folder)
    return folder


def working_folder(snapshot: Snapshot) -> Path | None:
    """The folder that the snapshot was taken from, if its files are still the same there."""
    origin = Path(snapshot.origin)
    folder = origin.parent if origin.suffix == ".py" else origin
    paths = {folder / name: content for name, content in snapshot.files.items()}
    same = (
        origin.is_absolute()
        and paths
        and all(path.is_file() and path.read_bytes() == content for path, content in paths.items())
    )
    return folder if same else None
