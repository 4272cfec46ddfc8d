"""Reads git repositories, local or remote. Only the farm's own cache is ever written to."""

import hashlib
import io
import os
import subprocess
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path, PurePath

from farm.errors import UsageError
from farm.libraries.locks import locked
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


def without_repository(environment: Mapping[str, str]) -> dict[str, str]:
    """An environment in which a git command sees only the repository that it is given."""
    return {name: value for name, value in environment.items() if name not in _REPOSITORY_VARIABLES}


def is_local(url: str) -> bool:
    return url.startswith(("file://", "/")) or ":" not in url


@dataclass(frozen=True)
class Git:
    """Runs git in one repository. `name` is for messages."""

    name: str
    location: tuple[str, ...]

    @classmethod
    def in_folder(cls, folder: Path) -> "Git":
        return cls(str(folder), ("-C", str(folder)))

    def run(self, *arguments: str, failure: str = "", given: str = "") -> bytes:
        # A file system monitor would keep its socket in the repository.
        command = ["git", *self.location, "-c", "core.fsmonitor=false", *arguments]
        environment = without_repository(os.environ) | _READ_ONLY
        try:
            done = subprocess.run(command, input=given.encode(), capture_output=True, env=environment)
        except FileNotFoundError:
            raise UsageError(f"{self.name}: git is not installed") from None
        if done.returncode:
            said = redact(done.stderr.decode(errors="replace").strip())
            raise UsageError(f"{self.name}: " + " ".join(filter(None, [failure, said and f"({said})"])))
        return done.stdout

    def text(self, *arguments: str, failure: str = "") -> str:
        return self.run(*arguments, failure=failure).decode(errors="replace").strip()

    def names(self, *arguments: str) -> list[str]:
        """The records of a command that is given `-z`."""
        return os.fsdecode(self.run(*arguments)).split("\0")[:-1]

    def top(self) -> Path | None:
        """The top of the working tree, if there is one."""
        with suppress(UsageError):
            return Path(self.text("rev-parse", "--show-toplevel"))
        return None

    def has_commit(self, commit: str) -> bool:
        with suppress(UsageError):
            self.run("cat-file", "-e", f"{commit}^{{commit}}")
            return True
        return False

    def sizes(self, blob_ids: Collection[str]) -> list[int]:
        lines = self.run("cat-file", "--batch-check", given="\n".join(blob_ids)).splitlines()
        return [self._size_in(header) for header in lines]

    def blobs(self, blob_ids: Collection[str]) -> list[bytes]:
        stream = io.BytesIO(self.run("cat-file", "--batch", given="\n".join(blob_ids)))
        return [stream.read(self._size_in(stream.readline()) + 1)[:-1] for _ in blob_ids]

    def _size_in(self, header: bytes) -> int:
        size = header.split()[-1]
        if not size.isdigit():
            advice = "Check that commit out once, or name the repository by its URL."
            raise UsageError(f"{self.name}: this partial clone lacks some files of the commit. {advice}")
        return int(size)


@dataclass(frozen=True)
class Commit:
    id: str
    time: float
    depth: int


class Repository:
    """`place` is a URL, a folder in a repository, or an adapter file in one.

    With `commit`, a URL is fetched only if the cache lacks that commit. `url` is where a folder came from.
    """

    def __init__(self, place: str, settings: Settings, *, commit: str = "", url: str | None = None) -> None:
        self.settings, self._url = settings, url
        path = Path(place).expanduser()
        self.adapter = path.name if path.suffix == ".py" and not path.is_dir() else None
        folder = (path.parent if self.adapter else path).resolve()
        self.working_folder = folder if folder.is_dir() else None
        if self.working_folder:
            self.name, self.folder_name = str(path.resolve()), folder.name.removesuffix(".git")
            self.git = Git(self.name, ("-C", str(folder)))
            prefix = self.git.text("rev-parse", "--show-prefix", failure="PATH@REF needs a git repository")
            # The named folder, from the top of the repository.
            self.folder = prefix.rstrip("/")
            return
        self.name = redact(place)
        if ":" not in place or self.adapter:
            raise UsageError(f"{self.name}: no such folder")
        self.folder, self.folder_name = "", PurePath(self.name.replace(":", "/")).name.removesuffix(".git")
        self._url = place
        cache = settings.folder("git", hashlib.sha256(self.name.encode()).hexdigest()[:16])
        # Named explicitly, so that git never searches upward from a damaged cache into another repository.
        self.git = Git(self.name, ("--git-dir", str(cache)))
        with locked(cache):
            if not (commit and self.git.has_commit(commit)):
                self._fetch(place, commit)

    def _fetch(self, url: str, commit: str) -> None:
        self.git.run("init", "--quiet", "--bare", "--template=")
        # Fetching by URL, with no remote, leaves no token in the cache's configuration.
        fetch = ("fetch", "--quiet", "--prune", "--no-write-fetch-head", "--", url)
        self.git.run(
            *fetch, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", "+HEAD:refs/origin-head"
        )
        self.git.run("update-ref", "--no-deref", "HEAD", "refs/origin-head")
        if commit and not self.git.has_commit(commit):
            self.git.run(*fetch, f"{commit}:refs/kept/{commit}")

    @cached_property
    def url(self) -> str:
        """What its submodules' relative URLs start from."""
        with suppress(UsageError):
            return self._url or self.git.text("config", "remote.origin.url")
        return str(self.git.top() or self.working_folder)

    def commit(self, ref: str) -> Commit:
        try:
            commit = self.git.text(
                "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"
            )
        except UsageError:
            raise UsageError(f"{self.name}: no commit, tag or branch {ref!r}. {self._advice(ref)}") from None
        time = float(self.git.text("log", "-1", "--no-show-signature", "--format=%ct", commit))
        depth = int(self.git.text("rev-list", "--count", commit))
        return Commit(commit, time, depth)

    def title(self, commit: str) -> str:
        """A short id and the subject."""
        return self.git.text("log", "-1", "--no-show-signature", "--format=%h %<(60,trunc)%s", commit)

    def _advice(self, missing: str) -> str:
        names = self.git.text("for-each-ref", "--format=%(refname:short)").split()
        # A clone has other people's branches only under the remote's name.
        nearest = [name for name in names if name.endswith(f"/{missing}")] or get_close_matches(
            missing, names
        )
        return f"Did you mean {nearest[0]}?" if nearest else "In a shallow clone, fetch it first."

    def commits_between(self, old: str | None, new: str) -> list[str]:
        """The first-parent line from `old` to `new`, both included. It runs backwards if `old` is the newer.

        Without `old` it starts at the first commit that has the library's folder.
        """
        last = self.commit(new).id
        if old and self.commit(old).depth > self.commit(last).depth:
            return self.commits_between(last, old)[::-1]
        first = [self.commit(old).id] if old else self._first_with_folder(last)
        if old:
            self.git.text(
                "merge-base", "--is-ancestor", *first, last, failure=f"{old} is not an ancestor of {new}"
            )
        later = self.git.text("rev-list", "--first-parent", "--reverse", last, "--not", *first)
        return [*first, *later.split()]

    def _first_with_folder(self, last: str) -> list[str]:
        pathspec = [f":(top,literal){self.folder}"] if self.folder else []
        return self.git.text("rev-list", "--first-parent", last, "--", *pathspec).split()[-1:]
