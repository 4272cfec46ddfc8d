"""What the text after `--lib` means."""

import difflib
import re
import zipfile
from contextlib import suppress
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from farm.errors import LoadError, UsageError
from farm.identity import package_folder
from farm.libraries import adapter_files, environments
from farm.libraries.git import Repository
from farm.libraries.snapshot import Snapshot, declared_version, read_archive, read_files
from farm.secrets import redact
from farm.settings import Settings

OPSNN = "opsnn"
BUILT_IN_ADAPTERS = {"onnxruntime": "farm.adapters.ort", "torch": "farm.adapters.pytorch"}


def snapshot_of(text: str, settings: Settings) -> Snapshot:
    path = Path(text).expanduser()
    if text == OPSNN:
        return replace(_from_folder(package_folder(OPSNN).resolve().parent), origin=OPSNN)
    if text in BUILT_IN_ADAPTERS:
        return _installed(text)
    if text and path.is_dir():
        return _from_folder(Path(_around_opsnn(str(path))))
    if path.is_file() and path.suffix == ".py":
        return _from_adapter(path.resolve())
    if path.is_file() and path.suffix == ".whl":
        return _from_wheel(path.resolve(), settings)
    if "@" in text:
        place, _, ref = text.rpartition("@")
        if redact(text) != text and redact(place) == place:
            raise UsageError(f"{redact(text)}: add the commit, tag or branch, as in URL@main")
        return snapshot_at(Repository(_around_opsnn(place or "."), settings), ref)
    # A bare name is never installed: a typing slip must not run a stranger's package.
    if re.search(r"[=<>]", text):
        return _from_requirements(text, settings)
    raise UsageError(f"no library {redact(text)!r}. {_what_was_meant(text, settings)}")


def _around_opsnn(place: str) -> str:
    """The package's own folder stands for the one that holds it."""
    path = Path(place).expanduser().resolve()
    is_package = path.name == OPSNN and (path / "__init__.py").is_file() and not (path / OPSNN).is_dir()
    return str(path.parent) if is_package else place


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
        "Name opsnn, onnxruntime, torch, a folder that holds opsnn/, PATH@REF, an adapter .py file, "
        "a wheel, or requirements such as onnxruntime==1.20.1."
    )


def snapshot_at(repository: Repository, ref: str) -> Snapshot:
    commit = repository.commit(ref)
    moves = ref.startswith(("HEAD", "@")) or commit.id.startswith(ref)
    if repository.adapter:
        with repository.adapter_at(commit.id) as path:
            snapshot = _from_adapter(path)
    else:
        snapshot = _of_opsnn(repository.package(commit.id, OPSNN), repository.name)
    return replace(
        snapshot,
        origin=f"{repository.name}@{commit.id}",
        label=commit.id[:10] if moves else ref,
        commit=commit.id,
        commit_time=commit.time,
        commit_depth=commit.depth,
    )


def _of_opsnn(files: dict[str, bytes], origin: str) -> Snapshot:
    number = declared_version(files.get(f"{OPSNN}/__init__.py", b""))
    return Snapshot(OPSNN, number, OPSNN, files, number=number, origin=origin)


def _from_folder(folder: Path) -> Snapshot:
    folder = folder.resolve()
    package = folder / OPSNN
    if not (package / "__init__.py").is_file():
        raise UsageError(f"{folder} holds no {OPSNN}/ package. For another library, name its adapter file.")
    return _of_opsnn(read_files(folder, [package]), str(folder))


def _from_adapter(path: Path) -> Snapshot:
    files = read_files(path.parent, adapter_files.own_files(path))
    if path.name not in files:
        raise UsageError(f"{path}: an adapter cannot be a hidden file")
    number = declared_version(files[path.name])
    return Snapshot(path.stem, number, path.name, files, number=number, origin=str(path))


def _installed(name: str) -> Snapshot:
    try:
        distribution = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        advice = f"Install it, or name a version to get one of its own: --lib {name}==VERSION"
        raise LoadError(f"{name} is not installed. {advice}") from None
    installed = {name: environments.installed_digest(distribution)}
    number = distribution.version
    return Snapshot(name, number, BUILT_IN_ADAPTERS[name], installed=installed, number=number, origin=name)


def _module_for(distribution: str) -> str:
    """onnxruntime-gpu and its kin use the built-in adapter; any other package is an adapter itself."""
    family = "onnxruntime" if distribution.startswith("onnxruntime") else distribution
    return BUILT_IN_ADAPTERS.get(family, distribution.replace("-", "_"))


def _from_requirements(text: str, settings: Settings) -> Snapshot:
    try:
        wanted = [Requirement(part) for part in re.sub(r"\s*([=<>!~,]+)\s*", r"\1", text).split()]
    except InvalidRequirement as error:
        raise UsageError(f"{text!r} is not a list of requirements: {error}") from None
    name = canonicalize_name(wanted[0].name)
    exact = any(rule.operator == "==" and "*" not in rule.version for rule in wanted[0].specifier)
    pins = environments.resolve([str(one) for one in wanted], settings, remember=exact)
    number = next(pin.partition("==")[2] for pin in pins if pin.partition("==")[0] == name)
    return Snapshot(name, number, _module_for(name), requirements=pins, number=number, origin=text)


def _from_wheel(path: Path, settings: Settings) -> Snapshot:
    files = read_files(path.parent, [path])
    try:
        name, number, _, _ = parse_wheel_filename(path.name)
        opsnn = read_archive(path, files[path.name], f"{OPSNN}/")
    except (InvalidWheelFilename, zipfile.BadZipFile) as error:
        raise UsageError(f"{path}: not a wheel: {error}") from None
    if opsnn:
        return _of_opsnn(opsnn, str(path))
    pins = environments.resolve([f"{name} @ {path.as_uri()}"], settings, remember=False)
    others = tuple(pin for pin in pins if not pin.startswith(f"{name} @"))
    return Snapshot(name, str(number), _module_for(name), files, others, number=str(number), origin=str(path))
