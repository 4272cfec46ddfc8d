"""Reads a package out of a git repository, local or remote, without touching a working tree."""

import hashlib
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from tempfile import TemporaryDirectory

from farm.errors import UsageError
from farm.libraries.snapshot import read_archive, unpack
from farm.secrets import redact
from farm.settings import Settings

# git exports these to its hooks. They override `-C`, and would turn our commands on the user's repository.
_REPOSITORY_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in (
        "ALTERNATE_OBJECT_DIRECTORIES",
        "COMMON_DIR",
        "CONFIG",
        "DIR",
        "GRAFT_FILE",
        "IMPLICIT_WORK_TREE",
        "INDEX_FILE",
        "NAMESPACE",
        "OBJECT_DIRECTORY",
        "PREFIX",
        "QUARANTINE_PATH",
        "REPLACE_REF_BASE",
        "SHALLOW_FILE",
        "WORK_TREE",
    )
)
# Even a command that only reads may refresh the index, or fetch what a partial clone lacks.
_READ_ONLY = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}


def git_environment() -> dict[str, str]:
    """The environment in which a git command sees only the repository that it is given."""
    return {
        name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES
    } | _READ_ONLY


@dataclass(frozen=True)
class Commit:
    id: str
    time: float
    depth: int


class Repository:
    """`place` is a URL, a folder in a repository, or an adapter file in one."""

    def __init__(self, place: str, settings: Settings) -> None:
        self.name = redact(place)
        path = Path(place).expanduser()
        self.adapter = path.name if path.suffix == ".py" and not path.is_dir() else None
        self.folder = path.parent if self.adapter else path
        self._location = ["-C", str(self.folder)]
        if self.folder.is_dir():
            self.name = str(path.resolve())
            self._git("rev-parse", "--git-dir", failure="PATH@REF needs a git repository")
            return
        if ":" not in place or self.adapter:
            raise UsageError(f"{self.name}: no such folder")
        self.folder = settings.folder("git", hashlib.sha256(self.name.encode()).hexdigest()[:16])
        # Named outright, so that git never searches upward from a damaged cache into another repository.
        self._location = ["--git-dir", str(self.folder)]
        self._git("init", "--quiet", "--bare", "--template=")
        # Fetching by URL, with no remote, leaves no token in the cache's configuration.
        refs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", "+HEAD:refs/origin-head")
        self._git("fetch", "--quiet", "--prune", "--no-write-fetch-head", "--", place, *refs)
        self._git("update-ref", "--no-deref", "HEAD", "refs/origin-head")

    def _git(self, *arguments: str, failure: str = "") -> bytes:
        try:
            done = subprocess.run(
                ["git", *self._location, *arguments], capture_output=True, env=git_environment()
            )
        except FileNotFoundError:
            raise UsageError(f"{self.name}: git is not installed") from None
        if done.returncode:
            said = redact(done.stderr.decode(errors="replace").strip())
            raise UsageError(f"{self.name}: " + " ".join(filter(None, [failure, said and f"({said})"])))
        return done.stdout

    def commit(self, ref: str) -> Commit:
        arguments = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        try:
            commit = self._git(*arguments).decode().strip()
        except UsageError:
            raise UsageError(f"{self.name}: no commit, tag or branch {ref!r}. {self._advice(ref)}") from None
        time = float(self._git("log", "-1", "--no-show-signature", "--format=%ct", commit))
        depth = int(self._git("rev-list", "--count", commit))
        return Commit(commit, time, depth)

    def title(self, commit: str) -> str:
        """A short id and the subject."""
        said = self._git("log", "-1", "--no-show-signature", "--format=%h %<(60,trunc)%s", commit)
        return said.decode(errors="replace").strip()

    def _advice(self, missing: str) -> str:
        names = self._git("for-each-ref", "--format=%(refname:short)").decode(errors="replace").split()
        # A clone has other people's branches only under the remote's name.
        nearest = [name for name in names if name.endswith(f"/{missing}")] or get_close_matches(
            missing, names
        )
        return f"Did you mean {nearest[0]}?" if nearest else "In a shallow clone, fetch it first."

    def commits_between(self, old: str | None, new: str) -> list[str]:
        """The first-parent line from `old` (or the root) to `new`, both included, oldest first."""
        last, first = self.commit(new).id, [self.commit(old).id] if old else []
        if first:
            self._git(
                "merge-base", "--is-ancestor", *first, last, failure=f"{old} is not an ancestor of {new}"
            )
        later = self._git("rev-list", "--first-parent", "--reverse", last, "--not", *first)
        return [*first, *later.decode().split()]

    def package(self, commit: str, name: str) -> dict[str, bytes]:
        missing = f"commit {commit[:10]} holds no {name}/ package. For another library, write ADAPTER.py@REF"
        return read_archive(self.name, self._git("archive", "--format=zip", commit, name, failure=missing))

    @contextmanager
    def adapter_at(self, commit: str) -> Iterator[Path]:
        """The adapter file of that commit, in a copy of its folder."""
        missing = f"commit {commit[:10]} does not hold this file"
        self._git("cat-file", "-e", f"{commit}:./{self.adapter}", failure=missing)
        with TemporaryDirectory() as folder:
            files = read_archive(self.name, self._git("archive", "--format=zip", commit))
            unpack(files, Path(folder))
            yield Path(folder, str(self.adapter))
