"""Makes sure that what runs under a version's name is that version, and learns what else it loads."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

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
        self._known: Sequence[Dependency] = snapshot.dependencies
        home = settings.home.expanduser().resolve()
        self._own_folders = tuple(f"{home / name}/" for name in ("builds", "environments", "libraries"))

    def check_environment(self, title: str) -> None:
        for change in changes(self._known):
            raise LoadError(f"{title} cannot be run here: {change}. {_ADVICE}")

    def listener(self, title: str) -> Callable[[Sequence[tuple[str, str]]], None] | None:
        return None if self._snapshot.imports is None else partial(self._check_loaded, title)

    def _check_loaded(self, title: str, loaded: Sequence[tuple[str, str]]) -> None:
        outside = [(name, file) for name, file in loaded if not file.startswith(self._own_folders)]
        # Each new process reports torch again. It was checked before the first, and loose files are cheap.
        checked = {Path(one.path) for one in self._known if one.from_an_index}
        news = [one for one in fingerprint_loaded(outside, checked) if not one.is_among(self._known)]
        if news and self._record:
            self._known = self._record(news)
        for one in (one for one in news if not one.is_among(self._known)):
            if known := one.namesake_in(self._known):
                advice = "Run the library again to test it as it is now."
                raise LoadError(f"{title} is not what has been loaded: {difference(known, one)}. {advice}")
            if self._is_replay:
                raise LoadError(f"{title} cannot be run here: it did not load {one.title} before. {_ADVICE}")
