"""The files around a library, read in one way from a working folder and from a commit."""

import os
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath

from farm.errors import UsageError
from farm.libraries.git import Git
from farm.libraries.snapshot import MAX_FILES, check_size, is_own_file

# A folder that holds one of these was made by a tool, and is of no use anywhere else.
_GENERATED_MARKERS = frozenset({"CMakeCache.txt", "pyvenv.cfg", "CACHEDIR.TAG"})


def joined(*parts: str) -> str:
    """A path within a tree. The top is the empty string."""
    path = posixpath.normpath(posixpath.join(*parts))
    return "" if path == "." else path


class Tree(ABC):
    """Paths start at the top of the repository, so that files above the library's folder can be read.

    Outside a repository the top is the root of the file system. Links are followed.
    """

    # For messages.
    name: str
    # The folder that the user named, and what it is called.
    folder: str
    folder_name: str
    is_repository = True

    @abstractmethod
    def is_file(self, path: str) -> bool: ...

    @abstractmethod
    def is_folder(self, path: str) -> bool: ...

    @abstractmethod
    def is_executable(self, path: str) -> bool: ...

    @abstractmethod
    def is_link(self, path: str) -> bool: ...

    @abstractmethod
    def names_in(self, folder: str) -> list[str]: ...

    @abstractmethod
    def contents(self, paths: Iterable[str]) -> dict[str, bytes]:
        """The files' contents, within the limits of a snapshot."""

    @abstractmethod
    def source_files(self, folder: str) -> list[str]:
        """The files below a folder that git tracks or would track. Hidden ones count only if tracked."""

    @abstractmethod
    def _real_path(self, path: str) -> str | None: ...

    def read(self, path: str) -> bytes:
        return self.contents([path])[path]

    def files(self, folder: str) -> list[str]:
        """Every file below a folder, except hidden ones and caches."""
        return self._walk(folder, hidden=False)

    def _walk(self, top: str, *, hidden: bool) -> list[str]:
        found: list[str] = []
        waiting: list[tuple[str, tuple[str | None, ...]]] = [(top, ())] if self.is_folder(top) else []
        while waiting:
            folder, parents = waiting.pop()
            real_path = self._real_path(folder)
            if real_path in parents:  # A link leads back to a folder above it.
                continue
            for name in self.names_in(folder):
                path = posixpath.join(folder, name)
                if not hidden and not is_own_file(PurePath(name)):
                    continue
                if self.is_file(path):
                    found.append(path)
                elif self.is_folder(path) and not self._is_generated(path):
                    waiting.append((path, (*parents, real_path)))
            if len(found) > MAX_FILES:
                check_size(self.name, [0] * len(found))
        return sorted(found)

    def _is_generated(self, folder: str) -> bool:
        return False


class FolderTree(Tree):
    """A folder as it is now, with its uncommitted edits. `data_folder` is the farm's own."""

    def __init__(self, folder: Path, data_folder: Path) -> None:
        folder = folder.resolve()
        self.name, self.folder_name, self._data_folder = str(folder), folder.name, data_folder
        self._top, self._boundary = Path(folder.anchor), folder
        top = Git.in_folder(folder).top()
        self.is_repository = top is not None
        if top:
            self._top = self._boundary = top
        self.folder = joined(folder.relative_to(self._top).as_posix())

    def is_file(self, path: str) -> bool:
        return os.path.isfile(self._top / path)  # noqa: PTH113 (pathlib raises on a name that is too long)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(self._top / path)  # noqa: PTH112

    def is_executable(self, path: str) -> bool:
        return bool((self._top / path).stat().st_mode & 0o100)

    def is_link(self, path: str) -> bool:
        return (self._top / path).is_symlink()

    def names_in(self, folder: str) -> list[str]:
        try:
            return sorted(path.name for path in (self._top / folder).iterdir())
        except OSError as error:
            raise UsageError(f"cannot read {error.filename}: {error.strerror}") from None

    def contents(self, paths: Iterable[str]) -> dict[str, bytes]:
        real_paths = {path: Path(self._real_path(path)) for path in paths}
        try:
            check_size(self.name, (path.stat().st_size for path in real_paths.values()))
            return {path: real_path.read_bytes() for path, real_path in real_paths.items()}
        except OSError as error:
            raise UsageError(f"cannot read {error.filename}: {error.strerror}") from None

    def source_files(self, folder: str) -> list[str]:
        return sorted(set(self._listed_by_git(folder))) or self.files(folder)

    def _listed_by_git(self, folder: str) -> Iterator[str]:
        git, names = Git.in_folder(self._top / folder), []
        with suppress(UsageError):
            names = git.names("ls-files", "-z", "--cached")
            untracked = git.names("ls-files", "-z", "--others", "--exclude-standard")
            generated = [str(PurePath(one).parent) for one in untracked if _is_marker(one)]
            left_out = tuple(f"{one}/" for one in generated)
            names += [one for one in untracked if is_own_file(PurePath(one)) and not one.startswith(left_out)]
        for path in (joined(folder, name) for name in names):
            on_disk = self._top / path
            if on_disk.is_relative_to(self._data_folder) and not Path(self.name).is_relative_to(
                self._data_folder
            ):
                continue
            if self.is_file(path):
                yield path
            elif (on_disk / ".git").exists():
                yield from self._listed_by_git(path)
            else:
                yield from self.files(path)

    def _real_path(self, path: str) -> str:
        given = self._top / path
        real_path = given.resolve()
        if real_path != given and not real_path.is_relative_to(self._boundary):
            raise UsageError(
                f"{given} is a link that leaves {self._boundary}: copy its target in, or remove it"
            )
        return str(real_path)

    def _is_generated(self, folder: str) -> bool:
        on_disk = self._top / folder
        return on_disk == self._data_folder or any(map(_is_marker, self.names_in(folder)))


def _is_marker(path: str) -> bool:
    return posixpath.basename(path) in _GENERATED_MARKERS
