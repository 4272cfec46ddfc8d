"""Slowdowns of libraries that have no simulated time, from interleaved calls on one core.

Two processes of the same library differ by a few percent for as long as they live, so the unit of
evidence is a new pair of processes, and never one more call in the same pair.
"""

import math
import os
import statistics
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from cases import Case
from farm.checking.checks import call_of, inputs_of
from farm.compare.measured import NOTICEABLE, MeasuredRatio
from farm.host.host import Host
from farm.results.statuses import Change, FindingKind
from farm.store.tables import Finding, Run
from farm.triage.timed_cases import SLOWER_US, slowdown_id
from farm.wording import several

# The chance of any false alarm in a run, shared out over its operators, cases and looks.
FALSE_ALARM = 0.01
# The chance that the second series confirms a case that is not slower.
FALSE_CONFIRMATION = 0.05
# The test must show more than this ratio. The estimate must be NOTICEABLE, and reach SLOWER_US.
SURELY_SLOWER = 1.02
# After these numbers of pairs the evidence is looked at.
LOOKS = (6, 10, 16)
PAIRS_BEFORE_CLEARING = 3
ROUNDS, CALLS = 6, 2

NewHost = Callable[[], Host]


@dataclass
class Timing:
    case: Case
    # (old, new) microseconds, from each pair of processes.
    pairs: list[tuple[float, float]] = field(default_factory=list)
    slower: bool = False

    @property
    def logs(self) -> list[float]:
        return [math.log(new / old) for old, new in self.pairs]

    @property
    def ratio(self) -> float:
        return math.exp(statistics.median(self.logs))

    @property
    def old_us(self) -> float:
        return statistics.median(old for old, _ in self.pairs)

    @property
    def looks_slower(self) -> bool:
        return self.ratio >= NOTICEABLE and self.old_us * (self.ratio - 1) >= SLOWER_US

    def _trimmed(self) -> tuple[float, float, int]:
        """The mean of the logs, its standard error, and their degrees of freedom."""
        # One pair in ten, or so, is disturbed; trimming the extremes (Yuen's test) keeps the power.
        logs, cut = np.sort(self.logs), len(self.pairs) // 6
        kept = len(logs) - 2 * cut
        error = np.clip(logs, logs[cut], logs[-cut - 1]).std(ddof=1) * math.sqrt(len(logs)) / kept
        return float(logs[cut : cut + kept].mean()), max(float(error), 1e-9), kept - 1

    def chance_of_noise(self) -> float:
        from scipy.special import stdtr

        mean, error, freedom = self._trimmed()
        return float(stdtr(freedom, (math.log(SURELY_SLOWER) - mean) / error))

    @property
    def measured(self) -> MeasuredRatio:
        from scipy.special import stdtrit

        _, error, freedom = self._trimmed()
        return MeasuredRatio.from_log(math.log(self.ratio), error * float(stdtrit(freedom, 0.975)))


def total_ratio(timings: Sequence[Timing], regular: Collection[Case]) -> MeasuredRatio:
    """Of the regular cases' total time. They share their processes' noise, so more narrow no interval."""
    timings = [one for one in timings if one.case in regular] or timings
    weights = [one.old_us for one in timings]
    return MeasuredRatio(*np.average([one.measured for one in timings], axis=0, weights=weights).tolist())


@contextmanager
def _pair(old: NewHost, new: NewHost) -> Iterator[tuple[Host, Host]]:
    with old() as first, new() as second:
        for host in (first, second):
            host.start()
        for host in (first, second):
            pid = host.wait_until_loaded().pid
            if sys.platform == "linux":
                cores = sorted(os.sched_getaffinity(0))
                turns = range(os.getpid(), os.getpid() + host.options.get("threads", 1))
                os.sched_setaffinity(pid, {cores[turn % len(cores)] for turn in turns})
        yield first, second


def _measure(timing: Timing, old: Host, new: Host) -> None:
    call = call_of(timing.case, inputs_of(timing.case))
    calls = [replace(call, fresh=True), *[replace(call, fresh=False)] * CALLS]
    rounds = []
    for turn in range(ROUNDS):
        best = {}
        for host in (old, new) if (turn + len(timing.pairs)) % 2 else (new, old):
            answers = host.run(calls)
            if any(answer.outputs is None for answer in answers):
                return
            best[host] = max(min(answer.seconds for answer in answers), 1e-9) * 1e6
        rounds.append((best[old], best[new]))
    base = statistics.median(before for before, _ in rounds)
    timing.pairs.append((base, base * statistics.median(after / before for before, after in rounds)))


def time_cases(todo: Sequence[Case], old: NewHost, new: NewHost, level: float = FALSE_ALARM) -> list[Timing]:
    """Times each case until it is cleared or shown to be slower. `level` is each one's chance of an alarm."""
    timings = undecided = [Timing(case) for case in todo]
    for count in range(1, LOOKS[-1] + 1):
        if not undecided:
            break
        with _pair(old, new) as hosts:
            for timing in undecided:
                _measure(timing, *hosts)
        undecided = [one for one in undecided if len(one.pairs) == count]
        if count >= PAIRS_BEFORE_CLEARING:
            undecided = [one for one in undecided if one.looks_slower]
        if count in LOOKS:
            for one in undecided:
                one.slower = one.chance_of_noise() < level / len(LOOKS)
            # One slower case settles its operator.
            settled = {one.case.op for one in undecided if one.slower}
            undecided = [one for one in undecided if one.case.op not in settled]
    return [timing for timing in timings if len(timing.pairs) >= PAIRS_BEFORE_CLEARING]


def time_and_confirm(todo: Sequence[Case], old: NewHost, new: NewHost, tests: int) -> list[Timing]:
    """A slowdown counts only if a second series shows it too. `tests` counts the run's timed cases.

    The second series also gives the figure, since the first was picked for being high.
    """
    first = time_cases(todo, old, new, FALSE_ALARM / max(tests, 1))
    suspects = {one.case.op for one in first if one.slower}
    doubted = [one.case for one in first if one.case.op in suspects and one.looks_slower]
    again = {one.case: one for one in time_cases(doubted, old, new, FALSE_CONFIRMATION)}
    return [again.get(one.case, one) for one in first]


def unconfirmed(op: str, timings: Sequence[Timing]) -> str | None:
    """What to tell of an operator that has no finding, although a case looked slower to the last pair."""
    doubtful = [one for one in timings if len(one.pairs) == LOOKS[-1] and one.looks_slower]
    if not (shown := [one for one in doubtful if one.measured.direction > 0]):
        return None
    worst = max(shown, key=lambda one: one.ratio)
    return (
        f"{op} may be slower: one case took {worst.ratio - 1:.0%} longer ({worst.measured.interval_text}), "
        "but the times were too noisy to confirm it. Run it again on a quiet machine."
    )


def finding_of(run: Run, op: str, timings: Sequence[Timing]) -> Finding | None:
    if not any(timing.slower for timing in timings):
        return None
    # A case that was not confirmed itself is listed only if its interval is clear of no change.
    shown = (one for one in timings if one.slower or (one.looks_slower and one.measured.low > 1))
    slower = sorted(shown, key=lambda one: (not one.slower, -one.ratio))
    worst = slower[0]
    return Finding(
        run_id=run.id,
        id=slowdown_id(op),
        op=op,
        kind=FindingKind.SLOWER,
        change=Change.NEW,
        cases=len(slower),
        symptoms=[[FindingKind.SLOWER, "wall_us"]],
        message=f"wall-clock time grew by {worst.ratio - 1:.0%} "
        f"({worst.measured.interval_text}) from {worst.old_us:,.0f} µs; "
        f"slower on {len(slower)} of {several(len(timings), 'timed case')}",
        example=worst.case.to_json(),
        evidence={
            "measure": "wall_us",
            "shapes": [
                {"case": one.case.describe(), "old": one.old_us, "new": one.old_us * one.ratio}
                | {"interval": [one.measured.low, one.measured.high]}
                for one in slower
            ],
        },
    )
