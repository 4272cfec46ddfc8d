"""Which files make up each operator. The farm writes this into a snapshot, and the host builds from it."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

FILENAME = "npu-farm-operators.json"

# The compiler is told that the files lie here, so that a build is the same wherever they really are.
COMPILED_ROOT = "/npu-farm-project"

# For each file, the file that each of its `#include` lines stands for. The toolkit's headers are left out.
IncludeGraph = dict[str, dict[str, str]]


@dataclass(frozen=True)
class OperatorSources:
    """Paths are relative to the folder that holds the manifest."""

    name: str  # as in OP_ADD
    host: list[str]
    helpers: list[str]  # shared host code, which is left out if it does not compile
    kernels: list[str]  # the files that may hold its entry
    auto_sync: bool
    host_defines: list[str]
    kernel_defines: list[str]

    @property
    def paths(self) -> list[str]:
        return [*self.host, *self.helpers, *self.kernels]

    def renamed(self, rename: Callable[[str], str]) -> Self:
        host, helpers, kernels = (
            list(map(rename, paths)) for paths in (self.host, self.helpers, self.kernels)
        )
        return replace(self, host=host, helpers=helpers, kernels=kernels)


@dataclass(frozen=True)
class Manifest:
    # By name, or by `folder/Name` where two have one name.
    operators: dict[str, OperatorSources]
    includes: IncludeGraph
    # Folders with a kernel whose host code defines no operator.
    undefined: list[str]

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self), indent=1, sort_keys=True).encode()

    @staticmethod
    def folder_around(project_folder: Path) -> Path:
        """The top of an unpacked snapshot, which may hold files from above the project's own folder."""
        return next(one for one in (project_folder, *project_folder.parents) if (one / FILENAME).is_file())

    @classmethod
    def read(cls, folder: Path) -> Self:
        given = json.loads((folder / FILENAME).read_bytes())
        operators = {key: OperatorSources(**one) for key, one in given["operators"].items()}
        return cls(operators, given["includes"], given["undefined"])


def reached_from(sources: Iterable[str], includes: IncludeGraph) -> list[str]:
    """The sources, and all that they include."""
    found = list(sources)
    for path in found:
        found += [one for one in dict.fromkeys(includes[path].values()) if one not in found]
    return found
