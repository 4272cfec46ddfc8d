"""Asks a library what cases cost. A case needs no arrays unless its values or strides steer the kernels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import cases
from cases import Case
from cases.statuses import SkipReason
from farm import chips
from farm.checking import checks
from farm.errors import UsageError
from farm.host.calls import HostCall
from farm.host.host import Host
from farm.host.replies import HostReply
from farm.host.report import NO_REPORT, Report
from farm.hosting import new_host
from farm.libraries.snapshot import Snapshot
from farm.results.statuses import Status
from farm.settings import load_settings
from farm.store.run_options import RunOptions

MOST_ELEMENTS_TO_RUN = 1 << 25


@dataclass
class Profile:
    case: Case
    report: Report = field(default_factory=Report)
    # Why it has no time: a status and its reason.
    status: str = ""
    reason: str = ""

    @property
    def time_us(self) -> float | None:
        return self.report.time_us


@dataclass
class Configured:
    """A host, with more options for its library's `configure`."""

    host: Host
    options: dict[str, Any] = field(default_factory=dict)

    def run(self, calls: Sequence[HostCall]) -> list[HostReply]:
        return self.host.run([replace(call, options=(call.options or {}) | self.options) for call in calls])


def timing_host(library: Snapshot, chip: str) -> Host:
    options = RunOptions(configure={"chip": chips.chip_option(chip)})
    host = new_host(library, options, load_settings())
    if not host.offers("profile"):
        host.stop()
        raise UsageError(f"{library.library} reports no simulated time: it has no profile() function")
    return host


def can_run(case: Case) -> bool:
    """Whether it is small enough to be given real arrays."""
    return max([case.elements, *(tensor.storage for tensor in case.tensors)]) <= MOST_ELEMENTS_TO_RUN


def measure(todo: Iterable[Case], host: Configured) -> Iterator[Profile]:
    remaining = iter(todo)
    while batch := list(islice(remaining, checks.BATCH_CASES)):
        answers = iter(host.run([_call_without_arrays(case) for case in batch if not _skip_reason(case)]))
        for case in batch:
            if skip_reason := _skip_reason(case):
                yield Profile(case, NO_REPORT, skip_reason.status, skip_reason.message)
                continue
            answer = next(answers)
            strided = any(tensor.strides for tensor in case.tensors)
            # An error may come from values that the library had to assume.
            assumed = answer.failure == Status.ERROR or answer.report.count("assumed_values")
            if (strided or assumed) and can_run(case):
                [answer] = host.run([replace(checks.call_of(case, cases.make_inputs(case)), fresh=True)])
            yield _profile_of(case, answer)


def _skip_reason(case: Case) -> SkipReason | None:
    return SkipReason.skipped("it is an invalid call") if case.invalid else case.skip_reason


def _call_without_arrays(case: Case) -> HostCall:
    call = checks.call_of(replace(case, mode="static", before=()), None)
    return replace(call, options=(call.options or {}) | {"dynamic": case.mode == "dynamic"})


def _profile_of(case: Case, answer: HostReply) -> Profile:
    report = answer.report
    if hazard := next(iter(report.hazards), None):
        return Profile(case, NO_REPORT, Status.HAZARD, f"{hazard.kind}: {hazard.message}")
    if answer.failure:
        return Profile(case, NO_REPORT, answer.failure, answer.message)
    if report.time_us is None:
        return Profile(case, NO_REPORT, Status.UNSUPPORTED, "the library's report has no time_us")
    return Profile(case, report)
