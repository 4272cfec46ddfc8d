"""A launch and its cores. Cores run one after another; one that must wait lets a greenlet run the rest."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np
from greenlet import getcurrent, greenlet
from numpy.typing import NDArray

from npu import log
from npu.dtypes import DType
from npu.hazards import Hazard
from npu.isa import NATIVE_CODE, Fault, Memory, Op

if TYPE_CHECKING:
    from npu.engine.machine import Machine

Kernel = Callable[..., None]
_LAUNCH, _START_CORE = Op.LAUNCH, Op.START_CORE
_END_CORE, _END_LAUNCH = log.plain_row(Op.END_CORE), log.plain_row(Op.END_LAUNCH)
_MEMORIES = len(Memory)
LONGEST_LOG = 4096  # entries that may wait once a core has ended
MOST_REPLAYED_BYTES = 1 << 20  # likewise, since one entry may be all that a core did


class NeedsValuesError(RuntimeError):
    """A kernel's control flow read a value on a device that only keeps time."""


class Core:
    """What the kernel API tracks for one core."""

    __slots__ = ("buffers", "count", "index", "is_cube", "meetings", "number", "site", "used")

    def __init__(self, number: int, index: int, count: int, is_cube: bool) -> None:
        self.number = number  # among all cores of the launch
        self.index = index  # among the `count` cores of its kind
        self.count = count
        self.is_cube = is_cube
        self.buffers = 0
        self.used = [0] * _MEMORIES  # bytes of each
        self.meetings = [0, 0]  # of all cores, and of the vector cores alone
        self.site: int | None = None  # a compiled kernel's call stack, while it has called back


class Waiter(NamedTuple):
    greenlet: Any
    can_go_on: Callable[[], bool]
    site: log.Site


class Launch:
    """Runs one kernel on each of its cores, in an order that respects their waits."""

    core: Core  # the one that is running

    def __init__(
        self, machine: "Machine", vector: tuple[Kernel, int], cube: tuple[Kernel, int], args: Any
    ) -> None:
        self.machine = machine
        (self._vector_kernel, self.vector_cores), (self._cube_kernel, self.cube_cores) = vector, cube
        self.size = self.vector_cores + self.cube_cores
        self._args = args
        self._started = self._ended = self.replayed_bytes = 0
        # Cores that do not overlap in time share one bank of local memory, which stays in the host's cache.
        self._free_banks: list[int] = []
        self._waiters: list[Waiter] = []
        self._caller = getcurrent()
        self.arrivals = [0, 0]
        # (sender, receiver, flag) -> the sender's slots that hold sets not yet waited for
        self.mail: defaultdict[tuple[int, int, int], deque[int]] = defaultdict(deque)
        self.set_at: dict[tuple[int, int], log.Site] = {}  # (sender, flag) -> its last set
        self.unread: defaultdict[tuple[int, int], int] = defaultdict(
            int
        )  # (sender, slot) -> cores yet to wait
        # (core, flag) -> for each set that the core must itself wait for, the cores that take part
        self.rounds: defaultdict[tuple[int, int], deque[range]] = defaultdict(deque)

    def run(self) -> None:
        global _running
        _running = self
        log.note(_LAUNCH, b"", self.vector_cores, self.cube_cores)
        try:
            self._run_cores()
            if self._ended < self.size:
                self._give_way(lambda: self._ended == self.size, log.NOWHERE)
            if self.mail:
                self._report_unread_flags()
            log.pending.append(_END_LAUNCH)
        except BaseException as error:
            _spare.clear()  # they would keep the abandoned cores alive
            if isinstance(error, Exception):
                self.machine.flush()  # a hazard that came before the exception is its likely cause
            raise
        finally:
            self._waiters.clear()
            _running = None
            log.recorded.clear()
        self.machine.flush()

    def _report_unread_flags(self) -> None:
        """The launch's results are whole, so a device that keeps going still gives them."""
        left = {
            self.set_at[sender, flag]: (sender, flag)
            for (sender, _, flag), slots in self.mail.items()
            if slots
        }
        for site, (sender, flag) in left.items():
            what = f"core {sender} set cross-core flag {flag}, and no core waited"
            self.machine.warn(Hazard.of(Fault.UNPAIRED_FLAG, what, [log.line_of(*site)]))

    def _run_cores(self) -> None:
        while (number := self._started) < self.size:
            bank = self._free_banks.pop() if self._free_banks else number - self._ended
            self._started += 1
            is_cube = number >= self.vector_cores
            log.note(_START_CORE, b"", number, bank, is_cube)
            if is_cube:
                self.core = Core(number, number - self.vector_cores, self.cube_cores, True)
                self._cube_kernel(*self._args)
            else:
                self.core = Core(number, number, self.vector_cores, False)
                self._vector_kernel(*self._args)
            log.pending.append(_END_CORE)
            self._ended += 1
            self._free_banks.append(bank)
            if len(log.pending) > LONGEST_LOG or self.replayed_bytes > MOST_REPLAYED_BYTES:
                self.replayed_bytes = 0
                self.machine.flush()

    def wait_until(self, condition: Callable[[], bool]) -> None:
        """Hold the running core, and run others, until the condition holds."""
        if not condition():
            core = self.core
            self._give_way(condition, self.site())
            self.core = core
            log.note(Op.RESUME_CORE, b"", core.number)

    def _give_way(self, condition: Callable[[], bool], site: log.Site) -> None:
        self._waiters.append(Waiter(getcurrent(), condition, site))
        self._next_to_run().switch()

    def _next_to_run(self) -> Any:
        if self._started < self.size:
            runner = _spare.runners.pop() if _spare.runners else _spare.starter()
            runner.parent = self._caller  # which gets its exceptions
            return runner
        ready = next((at for at, waiter in enumerate(self._waiters) if waiter.can_go_on()), None)
        if ready is None:
            what = f"{self.size - self._ended} of {self.size} cores wait for a signal that no core will send"
            self.fail(Fault.DEADLOCK, what, [w.site for w in self._waiters if w.site != log.NOWHERE])
        return self._waiters.pop(ready).greenlet

    def run_the_rest(self) -> Any:
        """On a spare greenlet: run the cores that have not started. Gives the greenlet to go on with."""
        self._run_cores()
        _spare.runners.append(getcurrent())
        return self._next_to_run()

    def site(self) -> log.Site:
        """Where the running kernel is."""
        return log.python_site() if self.core.site is None else (NATIVE_CODE, self.core.site)

    def fail(self, fault: Fault, what: str, sites: list[log.Site] | None = None) -> NoReturn:
        """Stop at a hazard that the kernel API found, unless the log holds an earlier one."""
        sites = list(dict.fromkeys([self.site()] if sites is None else sites))
        hazard = Hazard.of(fault, what, list(dict.fromkeys(log.line_of(*site) for site in sites)))
        self.machine.stop(hazard if self.core.site is None else hazard.in_ascend_c())

    def fetch(self, dtype: DType, count: int) -> NDArray[Any]:
        """The elements that the last row, a GET_VALUE, read."""
        if not self.machine.state.values:
            raise NeedsValuesError("this kernel reads values, so it cannot be timed without them")
        self.machine.flush()
        return np.frombuffer(self.machine.fetched(count * dtype.size), dtype.numpy)


class _Spare(threading.local):
    """Greenlets that have no core to run. A new one costs as much as thirty instructions."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.runners: list[Any] = []
        self._starter: Any = None

    def starter(self) -> Any:
        """It starts all runners: each inherits the stack depth of the greenlet that starts it."""
        self._starter = self._starter or greenlet(_start_runners)
        return self._starter


def _start_runners() -> NoReturn:
    while True:
        greenlet(_run_launches, getcurrent().parent).switch()


def _run_launches() -> NoReturn:
    while True:
        running().run_the_rest().switch()


_spare = _Spare()
_running: Launch | None = None


def running() -> Launch:
    if _running is None:
        raise RuntimeError("this works only inside a kernel: start one with Device.launch")
    return _running


def can_peek() -> bool:
    return _running is not None and bool(_running.machine.state.values)


def get_block_idx() -> int:
    """This core's number among the launch's cores of its kind."""
    return running().core.index


def get_block_num() -> int:
    """How many cores of this core's kind the launch has."""
    return running().core.count
