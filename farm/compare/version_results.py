"""A version with the runs that are judged together: all that it has, or a single one."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from farm.compare.outlines import Outlines, outlines_of
from farm.compare.result_sets import ResultSet
from farm.project.declarations import Declarations
from farm.results.statuses import Counts, RunState
from farm.store import versions
from farm.store.database import Store
from farm.store.tables import Run, Version
from farm.wording import COMMIT_SHOWN


@dataclass(eq=False)
class VersionResults:
    store: Store
    version: Version
    # Oldest first, in any state. Those made as another run's baseline are among them.
    runs: list[Run]
    # Unlike the label, unique in its library.
    title: str

    @classmethod
    def of_run(cls, store: Store, run: Run) -> Self:
        version = versions.get(store, run.version_id)
        return cls(store, version, [run], version.title)

    @property
    def id(self) -> int:
        return self.version.id

    @property
    def name(self) -> str:
        return f"{self.version.library} {self.title}"

    @cached_property
    def done(self) -> dict[int, Run]:
        return {run.id: run for run in self.runs if run.state == RunState.DONE}

    @property
    def latest(self) -> Run:
        """The newest run that tested it, by preference a finished one."""
        return max(self.runs, key=lambda run: (run.id in self.done, run.serves_id is None, run.id))

    @cached_property
    def declarations(self) -> Declarations:
        """Its own, also if it ran only as a baseline and was judged by another version's."""
        options = self.latest.options
        own = options.declarations if self.latest.serves_id is None else options.baseline_declarations
        return Declarations.model_validate(own)

    def latest_with(self, op: str) -> Run:
        return self.done[max(self.outlines.counted.get(op) or self.done)]

    @cached_property
    def outlines(self) -> Outlines:
        return outlines_of(self.store, self.done.values())

    @property
    def counts(self) -> Counts:
        return self.outlines.counts

    @property
    def pruned(self) -> bool:
        """Whether some of its counted cases can no longer be listed or compared."""
        return any(self.done[run].pruned for runs in self.outlines.counted.values() for run in runs)

    def result_set(self, baselines: Collection[int] = ()) -> ResultSet:
        """Its finished runs, with one for each set of repeats: by preference one against these baselines."""

        def rank(run: Run) -> tuple[bool, bool, bool, int]:
            return not run.pruned, run.baseline_id in baselines, run.serves_id is None, run.id

        chosen: dict[str, dict[object, Run]] = {}
        for run in sorted(self.done.values(), key=rank):
            for op, outline in self.outlines.by_run[run.id].items():
                repeat = run.fingerprint, run.chip, outline["first"], *outline["counts"].items()
                chosen.setdefault(op, {})[repeat] = run
        return ResultSet(self.store, {op: list(runs.values()) for op, runs in chosen.items()})


def titles_of(known: Collection[Version]) -> dict[int, str]:
    """A branch's commits share a label, as do a working tree's edits. A commit or a digest is then added."""
    labels = Counter((one.library, one.title) for one in known)
    commits = Counter((one.library, one.title, one.recipe["commit"]) for one in known)

    def title(one: Version) -> str:
        if labels[one.library, one.title] == 1:
            return one.title
        commit = one.recipe["commit"]
        is_own = commit and commits[one.library, one.title, commit] == 1
        return f"{one.title} ({commit[:COMMIT_SHOWN] if is_own else one.digest[:8]})"

    return {one.id: title(one) for one in known}
