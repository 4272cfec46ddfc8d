"""Makes sure that what runs under a version's name is that version, and learns what else it loads."""

from collections.abc import Callable, Sequence
from functools import partial

from farm.errors import LoadError
from farm.libraries.dependencies import Dependency, changes, difference, fingerprint_loaded
from farm.libraries.snapshot import Snapshot
from farm.settings import Settings

_ADVICE = (
    "Restore that environment to run this version. To make a version independent of its machine, "
    'name its packages, as in --lib "my_adapter.py mlx==0.29.4", or build it with a farm.toml.'
)


class DependencyWatch:
    """`record` stores what a host has loaded, and returns all that the version is known to load.

    `is_replay` says that the same calls have run on this version before, so they can load nothing new.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        settings: Settings,
        record: Callable[[Sequence[Dependency]], Sequence[Dependency]] | None = None,
        *,
        is_replay: bool = False,
    ) -> None:
        self._snapshot, self._record, self._is_replay = snapshot, record, is_replay
        self._known = {one.key: one for one in snapshot.dependencies}
        self._checked: set[tuple[str, str]] = set()
        home = settings.home.expanduser().resolve()
        self._own_folders = tuple(f"{home / name}/" for name in ("builds", "environments", "libraries"))

    def check_environment(self, title: str) -> None:
        for change in changes(self._known.values()):
            raise LoadError(f"{title} cannot be run here: {change}. {_ADVICE}")

    def listener(self, title: str) -> Callable[[Sequence[tuple[str, str]]], None] | None:
        return None if self._snapshot.imports is None else partial(self._check_loaded, title)

    def _check_loaded(self, title: str, loaded: Sequence[tuple[str, str]]) -> None:
        outside = [(name, file) for name, file in loaded if not file.startswith(self._own_folders)]
        # A host that is replaced after each crash reports torch again and again. Loose files are cheap.
        found = fingerprint_loaded(one for one in outside if one not in self._checked)
        is_news = any(one.key not in self._known or not one.is_same_as(self._known[one.key]) for one in found)
        if self._record and is_news:
            self._known = {one.key: one for one in self._record(found)}
        for one in found:
            if self._is_replay and one.key not in self._known:
                raise LoadError(f"{title} cannot be run here: it did not load {one.title} before. {_ADVICE}")
            if not (known := self._known.get(one.key, one)).is_same_as(one):
                advice = "Run the library again to test it as it is now."
                raise LoadError(f"{title} is not what has been loaded: {difference(known, one)}. {advice}")
        self._checked.update(one for one in outside if "-packages/" in one[1])
