"""Libraries that are installed by version: alone, from a wheel, or under an adapter."""

import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from farm.errors import UsageError
from farm.libraries import environments
from farm.libraries.built_in import OPSNN, module_for
from farm.libraries.projects import of_opsnn
from farm.libraries.snapshot import Snapshot, check_size, read_archive
from farm.secrets import redact
from farm.settings import Settings

_FIRST_WITH_A_VERSION = re.compile(r"(?:^|\s+)(?=[\w.-]+(\[[\w, -]*\])?\s*([=!~]=|[<>]))")


def split_requirements(text: str) -> tuple[str, list[Requirement]]:
    """What comes before the requirements, and those. They start at the first name that has a version."""
    if not (start := _FIRST_WITH_A_VERSION.search(text)):
        return text, []
    words = re.sub(r"\s*([=<>!~,]+)\s*", r"\1", text[start.end() :]).split()
    try:
        wanted = [Requirement(word) for word in words]
    except InvalidRequirement as error:
        raise UsageError(f"{redact(text)!r} is not a list of requirements: {redact(str(error))}") from None
    for one in wanted:
        # A file's name must never be looked up as a stranger's package.
        if one.name.lower().endswith((".py", ".whl", ".so", ".toml", ".txt")):
            raise UsageError(f'{one.name} is a file, not a package. Write as in "my_adapter.py mlx==0.29.4"')
    return text[: start.start()].strip(), wanted


def name_of(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)


def with_requirements(snapshot: Snapshot, typed: Sequence[Requirement], settings: Settings) -> Snapshot:
    """The library in an environment of its own. Typed requirements replace its own of the same name."""
    own = requested_by(snapshot) or map(Requirement, snapshot.project.requires)
    wanted = [*typed, *(one for one in own if name_of(one) not in map(name_of, typed))]
    if not (typed or snapshot.project.requires):
        return snapshot
    requested = tuple(map(str, wanted))
    exact = any(rule.operator == "==" and "*" not in rule.version for rule in wanted[0].specifier)
    pins = environments.resolve(requested, settings, remember=exact)
    # It will not see the farm's own packages. What it finds on PYTHONPATH is noted when it runs.
    snapshot = replace(snapshot, requested=requested, requirements=pins, installed={}, imports=())
    if snapshot.files and not typed:
        return snapshot
    release = environments.pinned_release(name_of(wanted[0]), pins)
    label = f"{snapshot.label.split()[0]} {release}" if snapshot.commit else release
    return replace(snapshot, label=label, number=release)


def snapshot_of_release(wanted: Sequence[Requirement], text: str, settings: Settings) -> Snapshot:
    name = name_of(wanted[0])
    return with_requirements(Snapshot(name, "", module_for(name), origin=text), wanted, settings)


def requested_by(snapshot: Snapshot) -> list[Requirement]:
    """The packages that the user named for this version. Its name in the history says nothing of them."""
    if named := snapshot.requested or snapshot.installed:
        return [Requirement(one) for one in named]
    return split_requirements(snapshot.origin)[1] if snapshot.requirements and not snapshot.files else []


def at_release(requested: Sequence[Requirement], release: str) -> list[Requirement]:
    """The first requirement at another release, with those that were pinned to match it, such as jaxlib."""
    first = requested[0]

    def moves(one: Requirement) -> bool:
        return name_of(one).startswith(name_of(first)) and one.specifier == first.specifier

    try:
        return [
            Requirement(f"{one.name}[{','.join(one.extras)}]=={release}") if moves(one) else one
            for one in requested
        ]
    except InvalidRequirement:
        raise UsageError(f"{release!r} is not the number of a release") from None


def snapshot_of_wheel(path: Path, extra: Sequence[Requirement], settings: Settings) -> Snapshot:
    try:
        name, number, _, _ = parse_wheel_filename(path.name)
        check_size(path, [path.stat().st_size])
        files = {path.name: path.read_bytes()}
        opsnn = read_archive(path, files[path.name], f"{OPSNN}/")
    except (InvalidWheelFilename, zipfile.BadZipFile, OSError) as error:
        raise UsageError(f"{path}: not a wheel: {error}") from None
    if opsnn:
        return with_requirements(
            of_opsnn(Snapshot(OPSNN, "", OPSNN, opsnn, origin=str(path))), extra, settings
        )
    pins = environments.resolve([f"{name} @ {path.as_uri()}", *map(str, extra)], settings, remember=False)
    others = tuple(pin for pin in pins if not pin.startswith(f"{name} @"))
    release = str(number)
    return Snapshot(
        name, release, module_for(name), files, others, imports=(), number=release, origin=str(path)
    )
