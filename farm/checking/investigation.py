"""What is done about a shard whose results depend on what ran before them."""

from collections.abc import Mapping
from dataclasses import replace

from cases import Case
from cases.generating.variants import single
from cases.statuses import Status
from farm.checking.canaries import spread
from farm.checking.clean_runs import alone, as_if_alone
from farm.checking.culprits import find_culprits
from farm.checking.later_calls import check_case, leak, with_failure
from farm.checking.leaks import find_leaks
from farm.checking.shard_log import Corrections, ShardLog
from farm.host.host import Host, Manner
from farm.results.case_result import CaseResult

SEQUENCES_TRIED = 3


def investigate(log: ShardLog, host: Host) -> Corrections:
    """Judges each failure alone. The calls that leak or corrupt fail in place of their victims."""
    # A call that crashed after others may be one that leaks.
    crashed = {at: log.cases[at] for at in log.doubtful_failures() if log.failures[at].status == Status.CRASH}
    own = {place: case for place, case in (log.answered() | crashed).items() if log.is_own(place)}
    leaks = find_leaks(own, host)
    # In a corrupted process, an invalid call may have been refused for the wrong reason.
    invalid = [place for place, case in own.items() if case.invalid]
    places = sorted({*log.doubtful_failures(), *leaks, *invalid})
    reruns = dict(zip(places, as_if_alone(log.at(places), host), strict=True))
    victims = {
        at for at, first in log.failures.items() if at in reruns and _is_victim(first, reruns[at], host)
    }
    corrections = {place: (log.cases[place], rerun) for place, rerun in reruns.items()}
    if leaks:
        for place, found in leaks.items():
            marked = replace(log.cases[place], then=None, repeat=found.repeat)
            corrections[place] = marked, with_failure(reruns[place], leak(found.bytes_per_call))
        return corrections
    if culprits := _own_culprits(log, victims, host):
        if not _is_shown_by_a_sequence(culprits, corrections, host):
            corrections |= _blamed(culprits, log, host)
        return corrections
    # Nothing explains the victims' failures, so those stand. They will be reported as flaky.
    return {
        place: (log.cases[place], log.marked_if_unsteady(place, rerun))
        for place, rerun in reruns.items()
        if place not in victims
    }


def _is_victim(first: CaseResult, rerun: CaseResult, host: Host) -> bool:
    if rerun.worst.failed:
        return False
    if first.status != Status.TIMEOUT or not (first.reply and rerun.reply):
        return True
    # Otherwise it did not hang: it was not given its whole time, or it is slow when it is first made.
    return not first.reply.hurried and rerun.reply.busy_seconds < host.limits.timeout / 2


def _own_culprits(log: ShardLog, victims: set[int], host: Host) -> dict[int, Case]:
    """A canary of another operator is left to its own shard."""
    if not victims:
        return {}
    calls = {place: log.cases[place] for place in sorted({*log.answered(), *victims})}
    with host.calling(Manner.HURRY):
        return {at: case for at, case in find_culprits(calls, victims, host).items() if log.is_own(at)}


def _blamed(culprits: Mapping[int, Case], log: ShardLog, host: Host) -> Corrections:
    keys, corrections = {case.key for case in culprits.values()}, Corrections()
    for place, case in enumerate(log.cases[: log.own_count]):
        marked = culprits.get(place, case)
        if _follows_any(case, keys):
            # It gets a clean process like any later case, and so loses the start of its sequence.
            own_call = single(marked)
            corrections[place] = marked, check_case(own_call, host) if marked.then else alone(own_call, host)
        elif place in culprits:
            corrections[place] = marked, check_case(marked, host)
    return corrections


def _is_shown_by_a_sequence(culprits: Mapping[int, Case], corrections: Corrections, host: Host) -> bool:
    """Whether the operator mixes up its own shapes, and a failing dynamic sequence already shows that."""
    if any(case.then and case.then.op != case.op for case in culprits.values()):
        return False
    keys = {case.key for case in culprits.values()}
    failing = [case for case, result in corrections.values() if result.worst.failed and case.before]
    sequences = spread([case for case in failing if not _follows_any(case, keys)], SEQUENCES_TRIED)
    return any(not alone(single(case), host).worst.failed for case in sequences)


def _follows_any(case: Case, keys: set[int]) -> bool:
    return any(earlier.key in keys for earlier in case.earlier())
