"""The files of a commit and of its submodules, read from git's objects with no checkout.

`git archive` would not do: it drops submodules and obeys `export-ignore`.
"""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from farm.errors import UsageError
from farm.libraries.git import Repository
from farm.libraries.snapshot import check_size
from farm.libraries.submodules import submodule_of
from farm.libraries.trees import Tree, joined


class _Mode(StrEnum):
    FOLDER = "040000"
    FILE = "100644"
    EXECUTABLE = "100755"
    LINK = "120000"
    SUBMODULE = "160000"


@dataclass(frozen=True)
class _Mount:
    """A commit, and where its files stand in the tree."""

    repository: Repository
    commit: str
    folder: str


@dataclass(frozen=True, slots=True)
class _Entry:
    mode: _Mode
    object_id: str
    mount: _Mount


class CommitTree(Tree):
    def __init__(self, repository: Repository, commit: str) -> None:
        self.name = f"{repository.name}@{commit[:10]}"
        self.folder, self.folder_name = repository.folder, repository.folder_name
        self._entries: dict[str, _Entry] = {}
        self._names: defaultdict[str, list[str]] = defaultdict(list)
        self._real_paths: dict[str, str | None] = {"": ""}
        self._add(_Mount(repository, commit, ""))

    def _add(self, mount: _Mount) -> None:
        self._entries[mount.folder] = _Entry(_Mode.FOLDER, mount.commit, mount)
        for line in mount.repository.git.names("ls-tree", "-r", "-t", "-z", "--full-tree", mount.commit):
            facts, _, name = line.partition("\t")
            mode, _, object_id = facts.split()
            path = posixpath.join(mount.folder, name)
            self._entries[path] = _Entry(_Mode(mode), object_id, mount)
            parent, base = posixpath.split(path)
            self._names[parent].append(base)

    def _real_path(self, path: str) -> str | None:
        """None if there is no such file, or if a link leads out of the repository."""
        if path not in self._real_paths and not path.startswith("/"):
            self._real_paths[path] = None  # A loop of links ends here.
            parent, name = posixpath.split(path)
            if (real_parent := self._real_path(parent)) is not None:
                self._real_paths[path] = self._followed(joined(real_parent, name))
        return self._real_paths.get(path)

    def _followed(self, path: str) -> str | None:
        """A submodule is read when it is first reached, so that one outside the library is never fetched."""
        if (entry := self._entries.get(path)) is None:
            return None
        mount = entry.mount
        if entry.mode is _Mode.LINK:
            [target] = mount.repository.git.blobs([entry.object_id])
            return self._real_path(joined(posixpath.dirname(path), os.fsdecode(target)))
        if entry.mode is _Mode.SUBMODULE:
            inner_path = path.removeprefix(mount.folder).lstrip("/")
            if (inner := submodule_of(mount.repository, mount.commit, inner_path, entry.object_id)) is None:
                return None
            self._add(_Mount(inner, entry.object_id, path))
        return path

    def _entry(self, path: str) -> _Entry | None:
        real_path = self._real_path(path)
        return None if real_path is None else self._entries[real_path]

    def _has_mode(self, path: str, *modes: _Mode) -> bool:
        entry = self._entry(path)
        return entry is not None and entry.mode in modes

    def is_file(self, path: str) -> bool:
        return self._has_mode(path, _Mode.FILE, _Mode.EXECUTABLE)

    def is_folder(self, path: str) -> bool:
        return self._has_mode(path, _Mode.FOLDER)

    def is_executable(self, path: str) -> bool:
        return self._has_mode(path, _Mode.EXECUTABLE)

    def is_link(self, path: str) -> bool:
        return path not in self._entries or self._entries[path].mode is _Mode.LINK

    def names_in(self, folder: str) -> list[str]:
        real_path = self._real_path(folder)
        return [] if real_path is None else sorted(self._names[real_path])

    def source_files(self, folder: str) -> list[str]:
        return self._walk(folder, hidden=True)

    def contents(self, paths: Iterable[str]) -> dict[str, bytes]:
        wanted: defaultdict[Repository, dict[str, str]] = defaultdict(dict)
        for path in paths:
            if (entry := self._entry(path)) is None:
                raise UsageError(f"{self.name} does not hold {path}")
            wanted[entry.mount.repository][path] = entry.object_id
        check_size(self.name, (size for one, ids in wanted.items() for size in one.git.sizes(ids.values())))
        return {
            path: content
            for repository, ids in wanted.items()
            for path, content in zip(ids, repository.git.blobs(ids.values()), strict=True)
        }
