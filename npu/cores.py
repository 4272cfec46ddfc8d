"""A launch and its cores. Each core is a greenlet that runs until it ends or waits for another core."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from greenlet import getcurrent, greenlet
from numpy.typing import NDArray

from npu import log
from npu.dtypes import DType
from npu.hazards import Hazard, HazardError, kernel_line
from npu.isa import MEETING_SLOTS, MESSAGE_SLOTS, Fault, Op

if TYPE_CHECKING:
    from npu.engine.machine import Machine

LONGEST_LOG = 4096  # entries that may wait once a core has ended


class NeedsValuesError(RuntimeError):
    """A kernel's control flow read a value on a device that only keeps time."""


class Core:
    """What the kernel API tracks for one core."""

    def __init__(self, launch: "Launch", number: int, index: int, count: int, is_cube: bool) -> None:
        self.launch = launch
        self.number = number  # among all cores of the launch
        self.index = index  # among the `count` cores of its kind
        self.count = count
        self.is_cube = is_cube
        self.buffers = 0
        self.used = [0] * 7  # bytes, by Memory
        self.meetings = 0
        self.can_go_on: Callable[[], bool] = _always
        self.waits_at = ""

    def wait_until(self, condition: Callable[[], bool]) -> None:
        if not condition():
            self.can_go_on, self.waits_at = condition, kernel_line()
            getcurrent().parent.switch()


def _always() -> bool:
    return True


class Launch:
    """Runs one kernel on each of its cores, in an order that respects their waits."""

    def __init__(self, machine: "Machine", vector_cores: int, cube_cores: int) -> None:
        self.machine = machine
        self.vector_cores = vector_cores
        self.cores = [Core(self, i, i, vector_cores, False) for i in range(vector_cores)]
        self.cores += [Core(self, vector_cores + i, i, cube_cores, True) for i in range(cube_cores)]
        self.core = self.cores[0]
        self.flag_slots: dict[tuple[int, int, int], int] = {}
        self.arrivals = 0
        # (sender, receiver, flag) -> the sender's slots that hold sets not yet waited for
        self.mail: defaultdict[tuple[int, int, int], deque[int]] = defaultdict(deque)

    def run(self, vector_kernel: Callable[..., None], cube_kernel: Callable[..., None], args: Any) -> None:
        global _running
        _running = self
        log.note(Op.LAUNCH, width=self.vector_cores, rows=len(self.cores) - self.vector_cores)
        try:
            self._schedule(vector_kernel, cube_kernel, args)
            log.note(Op.END_LAUNCH)
        except Exception:
            self.machine.flush()  # a hazard that came before the exception is its likely cause
            raise
        finally:
            _running = None
            log.recorded.clear()
        self.machine.flush()

    def _schedule(
        self, vector_kernel: Callable[..., None], cube_kernel: Callable[..., None], args: Any
    ) -> None:
        # Cores that do not overlap in time share one bank of local memory, which stays in the host's cache.
        banks = list(range(len(self.cores) - 1, -1, -1))
        started: dict[Core, tuple[Any, int]] = {}
        waiting = self.cores
        while waiting:
            ready = [core for core in waiting if core.can_go_on()]
            if not ready:
                self._deadlock(waiting)
            for core in ready:
                self.core = core
                if core in started:
                    log.note(Op.RESUME_CORE, width=core.number)
                    started[core][0].switch()
                else:
                    started[core] = greenlet(cube_kernel if core.is_cube else vector_kernel), banks.pop()
                    log.note(Op.START_CORE, b"", core.number, started[core][1], core.is_cube)
                    started[core][0].switch(*args)
                if started[core][0].dead:
                    log.note(Op.END_CORE)
                    banks.append(started[core][1])
                    if len(log.pending) > LONGEST_LOG:
                        self.machine.flush()
            waiting = [core for core in waiting if not started[core][0].dead]
        if any(self.mail.values()):
            sender, _, flag = next(key for key, slots in self.mail.items() if slots)
            self.fail(
                Fault.UNPAIRED_FLAG, f"core {sender} set cross-core flag {flag}, and no core waited", []
            )

    def _deadlock(self, waiting: Sequence[Core]) -> NoReturn:
        lines = list(dict.fromkeys(core.waits_at for core in waiting))
        what = f"{len(waiting)} of {len(self.cores)} cores wait for a signal that no core will send"
        self.fail(Fault.DEADLOCK, what, lines)

    def free_message_slot(self) -> int:
        sender = self.core.number
        taken = {slot for key, slots in self.mail.items() if key[0] == sender for slot in slots}
        if len(taken) == MEETING_SLOTS - MESSAGE_SLOTS:
            self.fail(Fault.DEADLOCK, "too many cross-core flags are set and not yet waited for")
        return next(slot for slot in range(MESSAGE_SLOTS, MEETING_SLOTS) if slot not in taken)

    def fail(self, fault: Fault, what: str, lines: list[str] | None = None) -> NoReturn:
        """Stop at a hazard that the kernel API found, unless the log holds an earlier one."""
        self.machine.flush()
        raise HazardError(Hazard.of(fault, what, [kernel_line()] if lines is None else lines))

    def fetch(self, dtype: DType, count: int) -> NDArray[Any]:
        """The elements that the last row, a GET_VALUE, read."""
        if not self.machine.state.values:
            raise NeedsValuesError("this kernel reads values, so it cannot be timed without them")
        self.machine.flush()
        return np.frombuffer(self.machine.fetched(count * dtype.size), dtype.numpy)

    def peek(self, buffer: int, offset: int, dtype: DType) -> NDArray[Any]:
        return self.machine.peek(buffer, offset, dtype)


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
