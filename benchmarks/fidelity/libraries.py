"""The rows that a library can be timed on, and their modelled times."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from benchmarks.fidelity.calls import calls_of
from benchmarks.fidelity.kernel_calls import kernel_call_of
from benchmarks.fidelity.rows import Row
from cases import Case
from farm.ascendc.host import OperatorHost
from farm.host.host import Host
from farm.profiling.measuring import Configured, Profile, measure

SAME_KERNEL = "the measured kernel"


@dataclass
class Job:
    row: Row
    group: str
    host: Host
    calls: list[Case]

    def profiles(self, timing: Mapping[str, float]) -> list[Profile]:
        """As `farm profile` gives them, with these costs in place of the chip's."""
        options = {"chip": {"timing": dict(timing)}} if timing else {}
        return list(measure(self.calls, Configured(self.host, options)))

    @cached_property
    def own_profiles(self) -> list[Profile]:
        return self.profiles({})


def total_us(profiles: Sequence[Profile]) -> float:
    return sum(one.time_us or 0 for one in profiles)


def jobs_for(host: Host, rows: Sequence[Row]) -> Iterator[Job]:
    """Ascend C projects take the rows that name one of their kernels. Other libraries take all."""
    if isinstance(host, OperatorHost):
        names = {operator.name for operator in host.library.operators}
        calls = ((row, kernel_call_of(row)) for row in rows)
        yield from (
            Job(row, SAME_KERNEL, host, [call]) for row, call in calls if call and row.kernels[0] in names
        )
    else:
        yield from (Job(row, found[0], host, found[1]) for row in rows if (found := calls_of(row)))
