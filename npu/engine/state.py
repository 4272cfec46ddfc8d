"""The engine's memory, as C structures that Python and compiled code both read."""

import ctypes
from typing import Any, ClassVar, TypeVar

from npu.dtypes import DTYPES

PIPES = 8  # a clock's lanes for one core: the seven pipes, and one to spare
READ, WRITE, ATOMIC = 0, 1, 2
KINDS = 3
IDLE, HELD, QUEUED, TAKEN, PLAIN = range(5)  # a queue slot's round, and a buffer outside any queue
ITEM_SIZES = sum(dtype.size << 4 * dtype.code for dtype in DTYPES)  # four bits for each dtype code


class Record(ctypes.Structure):
    SIZE: ClassVar[int]


R = TypeVar("R", bound=Record)


def record(cls: type[R]) -> type[R]:
    """Lay a structure out from its annotations, eight bytes to a field."""
    kinds: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_double}
    cls._fields_ = [(name, kinds[kind]) for name, kind in cls.__annotations__.items()]
    cls.SIZE = ctypes.sizeof(cls)
    return cls


@record
class Row(Record):
    """One instruction. `length` bytes of cells follow it: operands, then any further arguments."""

    op: int
    mode: int
    length: int
    code: int  # with `lasti`, where the kernel issued it: see `log.codes`
    lasti: int
    width: int
    rows: int
    scalar: float


@record
class Operand(Record):
    buffer: int
    dtype: int
    offset: int
    pitch: int
    block_stride: int


@record
class Unfolding(Record):
    """What follows an im2col's operands: an `npu.Window`, and where the wanted part starts."""

    height: int
    width: int
    kernel_height: int
    kernel_width: int
    stride_down: int
    stride_across: int
    dilation_down: int
    dilation_across: int
    above: int
    left: int
    output_width: int
    m_start: int
    k_start: int


@record
class Buffer(Record):
    """Followed by the head of a chain of accesses for each pipe and kind, then a stamp for each pipe."""

    address: int
    size: int
    memory: int
    shadow: int  # address of the bits that say which bytes are written; 0 if they are not tracked
    prefix: int  # so many leading bytes are known to be written
    writable: int
    phase: int
    launch: int  # the launch that its chains belong to
    chains: int  # a bit for each chain that is not empty
    cached: int  # bytes of it that have passed through L2
    last_moved: int  # the last launch that copied any of it
    code: int
    lasti: int
    done: float  # when the last instruction that touched it ends


BUFFER_BYTES = Buffer.SIZE + 8 * PIPES * (KINDS + 1)


@record
class Access(Record):
    """`count` runs of `length` bytes, `pitch` apart, in a chain from the newest to the oldest."""

    start: int
    length: int
    pitch: int
    count: int
    stamp: int
    core: int
    code: int
    lasti: int
    previous: int
    # As in a Fenwick tree, the n-th of a chain also bounds a group of the latest, so a search can jump it.
    number: int
    group_start: int
    group_end: int
    group_core: int  # -1 if several cores made the group
    before_group: int


@record
class Slot(Record):
    """A pipe, or a signal on its way to one."""

    free: float  # when the pipe can start another instruction
    done: float  # when all that it has started is complete; for a signal, when it arrives
    busy: float
    raised: int
    code: int
    lasti: int


@record
class CoreState(Record):
    buffers: int  # address of its table of local buffers
    declared: int
    top: int  # where the next local buffer's bytes go
    is_cube: int
    atomic: int
    saturate: int
    flags: int  # raised and not yet waited for
    local_bytes: int
    started: float


@record
class Event(Record):
    """One instruction on the timeline of a trace."""

    core: int
    pipe: int
    op: int
    code: int
    lasti: int
    start: float
    cycles: float


@record
class Costs(Record):
    """The [timing] table of a chip's file."""

    launch: float
    core_start: float
    host_call: float
    issue: float
    scalar_access: float
    flag: float
    cross_core: float
    vector_startup: float
    cube_startup: float
    copy_startup: float
    read_latency: float
    write_latency: float
    burst: float
    unaligned_row: float
    memory_rate: float
    l2_rate: float
    ub_read_rate: float
    ub_write_rate: float
    l1_read_rate: float
    l0a_rate: float
    l0b_rate: float
    fixpipe_rate: float


@record
class Totals(Record):
    """Sums over a device's launches. Each pipe's busy cycles follow, then its stalled cycles."""

    cycles: float
    launch_cycles: float
    core_cycles: float  # summed over the cores
    slowest_core_cycles: float
    mean_core_cycles: float
    memory_wait_cycles: float  # what launches took beyond their cores' work, for want of bandwidth
    launches: int
    vector_cores: int
    cube_cores: int
    instructions: int
    peak_bytes: int
    local_bytes: int
    bytes_read: int
    bytes_written: int
    bus_bytes: int  # what the copies took on the bus, in whole bursts
    memory_bytes: int  # what went past L2
    copies: int
    useful_macs: int
    issued_macs: int


TOTALS_BYTES = Totals.SIZE + 8 * 2 * PIPES


@record
class State(Record):
    # The chip.
    chip_cores: int
    repeat_bytes: int
    vector_dtypes: int
    cube_dtypes: int
    l2_bytes: int
    bank_bytes: int
    # Addresses of the tables.
    costs: int
    totals: int
    core_table: int
    slot_table: int
    clock_table: int
    news_table: int
    global_table: int
    banks: int
    scratch: int
    scratch_part: int  # the scratch space has four parts of this size
    accesses: int
    access_count: int
    access_capacity: int
    events: int
    event_count: int
    event_capacity: int
    # The device and the launch.
    values: int
    trace: int
    synchronous: int
    launch: int
    vector_cores: int
    cube_cores: int
    working_set: int  # bytes of the tensors that the launch has copied from or to
    moved_bytes: int
    cold_bytes: int  # those that were read for the first time
    # The instruction. Stamps only ever grow, so what an earlier launch left in a clock orders nothing.
    stamp: int
    row: int
    core: int
    pipe: int
    finish: float
    fetched: int
    cleared: int  # the stamp of an instruction that is known to have no race in global memory
    # The first hazard.
    fault: int
    fault_buffer: int
    fault_start: int
    fault_end: int
    other_code: int
    other_lasti: int
    other_core: int
    other_pipe: int
