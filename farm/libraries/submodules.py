"""Finds the repository that holds a submodule's commit."""

import posixpath
import re
from contextlib import suppress
from pathlib import Path

from farm.errors import UsageError
from farm.libraries.git import Git, Repository, is_local


def submodule_of(parent: Repository, commit: str, path: str, wanted: str) -> Repository | None:
    """The user's own copy if it has the commit, or else one that is fetched into the farm's cache.

    None for a submodule that a recursive clone would leave empty too.
    """
    name, options = _declaration(parent, commit, path)
    url = _absolute_url(options["url"], parent.url) if "url" in options else None
    for copy in _local_copies(parent, path, name):
        if Git.in_folder(copy).has_commit(wanted):
            return Repository(str(copy), parent.settings, url=url)
    if url is None or options.get("update") == "none":
        return None
    try:
        if is_local(url) and not (is_local(parent.url) or parent.git.top()):
            raise UsageError("a remote repository may not name a folder of this machine")
        return Repository(url, parent.settings, commit=wanted)
    except UsageError as error:
        raise UsageError(f"{parent.name}@{commit[:10]}: cannot read the submodule {path}: {error}") from None


def _declaration(parent: Repository, commit: str, path: str) -> tuple[str, dict[str, str]]:
    """The submodule's name and options in that commit's `.gitmodules`."""
    declared: dict[str, dict[str, str]] = {}
    with suppress(UsageError):
        for line in parent.git.names("config", "-z", "--blob", f"{commit}:.gitmodules", "--list"):
            key, _, value = line.partition("\n")
            name, _, option = key.removeprefix("submodule.").rpartition(".")
            declared.setdefault(name, {})[option] = value
    return next((one for one in declared.items() if one[1].get("path") == path), (path, {}))


def _local_copies(parent: Repository, path: str, name: str) -> list[Path]:
    git_folder = parent.git.text("rev-parse", "--path-format=absolute", "--git-common-dir")
    copies = [Path(git_folder, "modules", name)]
    if (top := parent.git.top()) and (top / path / ".git").exists():
        copies.insert(0, top / path)
    return [copy for copy in copies if copy.is_dir()]


def _absolute_url(url: str, parent_url: str) -> str:
    """`../other.git` is relative to the parent's URL, as if that were a folder."""
    if not url.startswith(("./", "../")):
        return url
    server = re.match(r"\w+://[^/]*|[^/]+:|", parent_url)
    assert server is not None
    return server[0] + posixpath.normpath(posixpath.join(parent_url[server.end() :], url))
