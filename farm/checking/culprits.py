"""Finds the calls that make later ones fail.

A victim is a case that passes alone and failed after other calls. One victim serves as the witness: it is run
after each suspect in turn.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice

from cases import Case
from farm.checking.clean_runs import each_in_clean_process, in_clean_process
from farm.checking.later_calls import fails_after
from farm.host.host import Host

MOST_WITNESSES = 3
MOST_FALSE_LEADS = 3
# A fault that comes and goes must not be blamed on whichever call happens to precede it.
REPEATS_ALONE, CONFIRMATIONS = 12, 4


def find_culprits(calls: Mapping[int, Case], victims: Collection[int], host: Host) -> dict[int, Case]:
    """`calls` are by their place in the order that they ran in. Each culprit has its witness as `then`."""
    culprits: dict[int, Case] = {}
    candidates = set(victims)
    for _ in range(MOST_WITNESSES):
        remaining = {place: case for place, case in calls.items() if place not in culprits}
        results = each_in_clean_process(remaining.values(), host)
        failed = [place for place, result in zip(remaining, results, strict=True) if result.worst.failed]
        if not (witnesses := candidates.intersection(failed)):
            break
        # One of another operator shows the most, and a small one is the quickest.
        op = next(iter(calls.values())).op
        place = min(witnesses, key=lambda at: (calls[at].op == op, len(calls[at].before), calls[at].cost, at))
        if not (found := _Witness(calls[place], host).culprits_among(remaining)):
            candidates.remove(place)
        culprits |= found
    return culprits


class _Witness:
    def __init__(self, case: Case, host: Host) -> None:
        self.case, self.host = replace(case, then=None, repeat=1), host
        repeated = [result.worst.failed for result in in_clean_process([case] * REPEATS_ALONE, host)]
        self.is_harmless = not any(repeated)
        self.is_flaky = repeated != sorted(repeated)
        self.is_confirmed = False

    def culprits_among(self, suspects: Mapping[int, Case]) -> dict[int, Case]:
        if self.is_flaky:
            return {}
        leads = list(self._leads(suspects))
        if not leads and self.is_harmless and self.host.restarts_quickly:
            # A witness that runs first may fill the very cache that a culprit would have filled wrongly.
            leads = [
                (place, 1) for place, case in suspects.items() if fails_after([case], self.case, self.host)
            ]
        found, false_leads = {}, 0
        for place, calls_before in leads:
            if repeat := self._repeats_that_corrupt(suspects[place], calls_before):
                found[place] = replace(suspects[place], then=self.case, repeat=repeat)
            elif (false_leads := false_leads + 1) == MOST_FALSE_LEADS:
                break
        return found

    def _leads(self, suspects: Mapping[int, Case]) -> Iterator[tuple[int, int]]:
        """Each suspect that the witness failed right after, and how many suspects that process had run."""
        waiting = list(suspects)
        while waiting:
            pairs = chain.from_iterable((suspects[place], self.case) for place in waiting)
            of_witness = islice(each_in_clean_process(pairs, self.host), 1, None, 2)
            count = next((at for at, result in enumerate(of_witness, 1) if result.worst.failed), 0)
            if not count:
                return
            yield waiting[count - 1], count
            waiting = waiting[count:]

    def _repeats_that_corrupt(self, suspect: Case, calls_before: int) -> int:
        """One call; or many, as when each uses up a little of the device's memory; or zero if none do."""
        if fails_after([suspect], self.case, self.host):
            return 1 if self._confirms([suspect], may_heal=self.is_harmless) else 0
        # Twice the suspects and witnesses that it took, so that the example is not on the edge.
        repeat = 4 * calls_before
        return repeat if self._confirms([suspect] * repeat, may_heal=False) else 0

    def _confirms(self, earlier: list[Case], *, may_heal: bool) -> bool:
        if not may_heal:
            results = in_clean_process([*earlier, *[self.case] * REPEATS_ALONE], self.host)
            return all(result.worst.failed for result in results[len(earlier) :])
        self.is_confirmed = self.is_confirmed or all(
            fails_after(earlier, self.case, self.host) for _ in range(CONFIRMATIONS)
        )
        return self.is_confirmed
