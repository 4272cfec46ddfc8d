"""Tells when a comparison is empty, because both sides load one copy of the code under test.

No file says which of an adapter's imports are its kernels, so that is judged from where each lies, and from
what else the two versions hold.
"""

import re
from collections.abc import Callable, Iterable
from pathlib import Path, PurePath

from packaging.requirements import Requirement

from farm.libraries.dependencies import Dependency, Kind
from farm.libraries.snapshot import Snapshot

# What kernels are written with. One of these is under test only as an editable install.
_TOOLS = frozenset(
    {"cffi", "einops", "llvmlite", "ml-dtypes", "numba", "numpy", "onnx", "scipy", "torch", "triton"}
)
# As an editable install, and as a distribution.
_SHIPPED_WITH_THE_FARM = ("opsnn", "npu-farm")
_TOOLKIT_FOLDER = re.compile(r"^(/usr)?/lib(64)?/|/(Ascend|cuda[^/]*|rocm[^/]*)/")
_CODE = re.compile(r"\.(py|pyx|so(\.\d+)*|dylib|o|a|bin|c|cc|cpp|h|hpp|cu|cuh|cl|ptx|cubin|metal|rs|asc)$")


def problem_of(new: Snapshot, old: Snapshot, with_files: Callable[[], Iterable[Snapshot]]) -> str | None:
    """What is wrong and what to do, or None. `with_files` fetches the two, which is seldom needed."""
    same = {one for one in new.dependencies if one.is_among(old.dependencies)}
    suspects = sorted(one for one in same if not _is_tool(one) and one.name not in new.installed)
    if not suspects:
        return None
    new, old = with_files()
    shared = [one for one in suspects if _stands_in_for_own_code(one, new)]
    has_changed_outside = any(_may_be_kernels(one, new) for one in set(new.dependencies) - same)
    if not shared and not has_changed_outside and _is_glue_for_both(new, old):
        shared = [one for one in suspects if _may_be_kernels(one, new) and _has_no_rival(one, new, old)]
    if not shared:
        return None
    return (
        f"Both sides load {', '.join(one.title for one in shared)} from one copy that belongs to neither "
        "version, so that code was not compared. Keep it beside the adapter, or build it with a farm.toml, "
        'or name its releases, as in --lib "my_adapter.py mlx==0.29.4". Or run each build with --label, '
        "and then `farm compare` the labels."
    )


def shared_imports(new: Snapshot, old: Snapshot) -> list[str]:
    """The packages, other than tools, that both sides import from one copy."""
    imported = new.imports or ()
    return [one.name for one in imported if not _is_tool(one) and one.is_among(old.dependencies)]


def _is_tool(dependency: Dependency) -> bool:
    if dependency.kind is Kind.DISTRIBUTION or dependency.from_an_index:
        return dependency.name.replace("_", "-") in _TOOLS
    return bool(_TOOLKIT_FOLDER.search(dependency.path)) and "-packages/" not in dependency.path


def _stands_in_for_own_code(dependency: Dependency, snapshot: Snapshot) -> bool:
    """The version has this code itself, yet the host took it from elsewhere, such as the working folder."""
    is_distribution = dependency.kind is Kind.DISTRIBUTION
    name = (is_distribution and dependency.below) or dependency.name.replace("-", "_")
    if any(Requirement(one).name.replace("-", "_") == name for one in snapshot.requested[:1]):
        return True
    if dependency.from_an_index and dependency not in (snapshot.imports or ()):
        return False
    origin = Path(snapshot.place)
    in_project = origin.is_absolute() and Path(dependency.path).is_relative_to(origin)
    copies = (name, f"{name}.py", f"{name}/__init__.py")
    own_files = (PurePath(file) for file in snapshot.files if file != snapshot.module)
    has_copy = any(file.match(copy) for file in own_files for copy in copies)
    return has_copy or (in_project and not is_distribution)


def _may_be_kernels(dependency: Dependency, snapshot: Snapshot) -> bool:
    """What only another package loads is that package's business."""
    if _is_tool(dependency):
        return False
    if dependency.kind is Kind.SHARED_LIBRARY:
        stem = re.escape(dependency.name.partition(".")[0])
        patterns = [rf"\b{stem}\b", rf"find_library\(.{stem.removeprefix('lib')}\b", dependency.found_by]
        mention = re.compile("|".join(filter(None, patterns)).encode())
        return any(mention.search(text) for name, text in snapshot.files.items() if name.endswith(".py"))
    return not dependency.from_an_index or dependency in (snapshot.imports or ())


def _code_of(snapshot: Snapshot) -> dict[str, bytes]:
    return {name: snapshot.files[name] for name in snapshot.reached or snapshot.files if _CODE.search(name)}


def _is_glue_for_both(new: Snapshot, old: Snapshot) -> bool:
    """The user compares commits or folders, in which no code differs but perhaps the adapter's."""
    kernels = [
        {name: one for name, one in _code_of(side).items() if name != side.module} for side in (new, old)
    ]
    return bool(new.files) and new.requirements == old.requirements and kernels[0] == kernels[1]


def _has_no_rival(dependency: Dependency, new: Snapshot, old: Snapshot) -> bool:
    """Whether nothing in the versions is more likely to be the code under test."""
    if new.build and dependency.kind is not Kind.SHARED_LIBRARY:
        return False
    # A published package is a tool to an adapter that is being changed, or that has other code beside it.
    is_published = dependency.from_an_index or dependency.name in _SHIPPED_WITH_THE_FARM
    return not is_published or (_code_of(new) == _code_of(old) and len(_code_of(new)) <= 1)
