"""Finds the first version that has a finding's fault."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from farm.errors import LoadError, UsageError
from farm.results.statuses import FindingKind
from farm.triage.candidates import Candidate
from farm.triage.replaying import Presence, Replay, Replayer
from farm.triage.stored_finding import StoredFinding
from farm.triage.wall_clock import NewHost

# How many of the newest versions are tried one by one for a bad one. Each may cost a build.
NEWEST_TRIED = 16


@dataclass(frozen=True)
class Trial:
    version: Candidate
    replay: Replay


@dataclass(frozen=True)
class Bisection:
    first_bad: Candidate | None
    last_good: Candidate | None
    # The versions between those two that could not be judged, and may be the cause.
    undecided: list[Candidate]
    # Oldest first.
    trials: list[Trial]

    @property
    def fix(self) -> Candidate | None:
        """The commit that removed the fault, where the good side of the search was the newer one."""
        if self.first_bad and self.last_good:
            bad, good = self.first_bad.snapshot, self.last_good.snapshot
            if (
                bad.commit
                and good.commit
                and bad.place == good.place
                and good.commit_depth > bad.commit_depth
            ):
                return self.last_good
        return None


def bisect(
    stored: StoredFinding, candidates: Sequence[Candidate], on_trial: Callable[[Trial], None]
) -> Bisection:
    """Versions that do not build or load, or that fail in another way, are stepped over."""
    if len(candidates) < 2:
        raise UsageError("there is only one version to try: give --good REF or --versions A,B,...")
    trials = _Trials(stored, candidates, on_trial)
    # The newest versions of a list may have fixed it again.
    bad = next((at for at in _newest_first(len(candidates)) if trials.presence(at) is Presence.PRESENT), None)
    if bad is None:
        return Bisection(None, None, [], trials.in_order())
    trials.count_slowdown_from_half_of(bad)
    good = -1
    while untried := [at for at in range(good + 1, bad) if at not in trials.replays]:
        middle = untried[len(untried) // 2]
        match trials.presence(middle):
            case Presence.PRESENT:
                bad = middle
            case Presence.ABSENT:
                good = middle
    last_good = candidates[good] if good >= 0 else None
    return Bisection(candidates[bad], last_good, list(candidates[good + 1 : bad]), trials.in_order())


def _newest_first(count: int) -> Iterator[int]:
    back = 1
    while back <= count:
        yield count - back
        back += 1 if back < NEWEST_TRIED else back


class _Trials:
    def __init__(
        self, stored: StoredFinding, candidates: Sequence[Candidate], on_trial: Callable[[Trial], None]
    ) -> None:
        self._stored, self._candidates, self._on_trial = stored, candidates, on_trial
        self.replays: dict[int, Replay] = {}
        self._by_digest: dict[str, Replay] = {}
        self._slow_from = math.nan
        reference = self._oldest_that_loads() if stored.finding.kind == FindingKind.SLOWER else None
        self._replayer = Replayer(stored.finding, reference)

    def _oldest_that_loads(self) -> NewHost:
        """What the other versions' times are measured against."""
        for at, candidate in enumerate(self._candidates):
            try:
                new_host = self._stored.host_factory(candidate.snapshot)
                with new_host() as host:
                    host.wait_until_loaded()
                return new_host
            except (LoadError, UsageError) as error:
                self._keep(at, Replay(Presence.UNKNOWN, str(error)))
        raise LoadError("none of these versions can be run")

    def count_slowdown_from_half_of(self, bad: int) -> None:
        """So that a small step in another commit is not blamed."""
        self._slow_from = math.sqrt(self.replays[bad].ratio)

    def presence(self, at: int) -> Presence:
        if at not in self.replays:
            replay = self._replay(self._candidates[at])
            if not math.isnan(self._slow_from + replay.ratio):
                replay = replace(replay, presence=Presence.of(replay.ratio >= self._slow_from))
            self._keep(at, replay)
        return self.replays[at].presence

    def _replay(self, candidate: Candidate) -> Replay:
        try:
            snapshot = candidate.snapshot
            if snapshot.digest not in self._by_digest:
                self._by_digest[snapshot.digest] = self._replayer.replay(self._stored.host_factory(snapshot))
            return self._by_digest[snapshot.digest]
        except (LoadError, UsageError) as error:
            return Replay(Presence.UNKNOWN, str(error))

    def _keep(self, at: int, replay: Replay) -> None:
        self.replays[at] = replay
        self._on_trial(Trial(self._candidates[at], replay))

    def in_order(self) -> list[Trial]:
        return [Trial(self._candidates[at], self.replays[at]) for at in sorted(self.replays)]
