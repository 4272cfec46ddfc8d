"""The engine's memory, as C structures that Python and compiled code both read."""

import ctypes
from typing import Any, ClassVar, TypeVar

from npu.dtypes import DTYPES
from npu.isa import CACHE_LINE, LOCAL_BUFFERS, POSITIONS, Memory

PIPES = 8  # a clock's lanes for one core: the seven pipes, and one to spare
# Kinds of access. LINE is a cache line that the scalar pipe has changed, and will write back whole.
READ, WRITE, ATOMIC, LINE = range(4)
KINDS = 4
# Added to a kind: the instruction passes undefined bytes on, where otherwise reading one is a hazard.
TRACKED = 4
SOURCE, RESULT = READ | TRACKED, WRITE | TRACKED
REMARK, SURVIVABLE, FATAL = range(3)
MOST_NOTES = 20  # hazards that a device keeps, and as many remarks
SPARE_ORIGINS = 64  # more than any one instruction makes
CACHE_LINES = 256  # in the scalar pipe's cache
CODE_BITS = 4096  # in the set of code that a core has fetched
MEMORIES = len(Memory)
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
    channel_bytes: int  # of a pixel in all planes; what does not fill a block lies in a last, narrow plane
    padding: int  # the bits of an element
    # A load that repeats takes pieces of so many rows, or blocks of a row, a step apart. 0 is one piece.
    m_piece: int
    m_step: int
    k_piece: int
    k_step: int
    unused: int


@record
class Product(Record):
    """What follows a product's operands."""

    depth: int
    hf32: int
    unit_flag: int
    left_layout: int
    packing: int


@record
class Outlet(Record):
    """What follows a fixpipe's operands, in two cells."""

    times: int
    dst_step: int
    src_step: int
    relu: int
    group_columns: int  # of an NZ result; 0 for rows
    unit_flag: int


@record
class Fractals(Record):
    """Where the fractals of an operand in L0A or L0B lie: see `fractals`."""

    lines: int
    depth: int  # bytes of a line
    line_step: int  # to the next 16 lines
    depth_step: int  # to the next block of a line


@record
class Buffer(Record):
    """Followed by the head of a chain of accesses for each pipe and kind, then a stamp for each pipe."""

    address: int
    size: int
    memory: int
    base: int  # where it starts in its core's local memory; 0 in global memory
    # Two tables, which local buffers share and so index from `base`: see `undefined`.
    shadow: int  # 0 for an input
    origins: int
    prefix: int  # its bytes before this place are known to be defined
    tainted: int  # whether undefined bytes have been written to it
    owner: int  # the `epoch` of the core that declared it
    position: int
    writable: int
    phase: int
    launch: int  # the launch that its chains belong to
    chains: int  # a bit for each chain that is not empty
    reach_start: int  # bounds on the accesses in its chains
    reach_end: int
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
    queued: int  # instructions that the pipe has been given
    launch: int  # for a flag, the launch in which it was last set
    sets: int  # not yet waited for
    code: int
    lasti: int


@record
class CoreState(Record):
    """Followed by each memory's bytes in use, each position's slots taken, and its buffers' numbers."""

    epoch: int  # the stamp of its start
    buffers: int  # address of its table of local buffers
    memory: int  # address of its local memories, which lie end to end
    declared: int
    aliased: int  # whether any two of its buffers share bytes
    has_origins: int
    queued: int
    is_cube: int
    atomic: int
    saturate: int
    auto_sync: int
    counter_mode: int
    mask_low: int
    mask_high: int
    flags: int  # raised and not yet waited for
    cache: int  # address of its cache lines
    cache_epoch: int  # lines of any other are empty
    dirty_lines: int
    local_bytes: int
    started: float
    last_form: int  # see `issuing`
    held: float  # how long a full queue has held the scalar pipe
    held_by: int
    tiling_lines: int
    tiling_cycles: float


CORE_BYTES = CoreState.SIZE + 8 * (MEMORIES + POSITIONS + LOCAL_BUFFERS)


@record
class Line(Record):
    """A line of the scalar pipe's cache. Followed by its bytes, as they were fetched."""

    epoch: int
    buffer: int
    start: int
    defined: int  # a bit for each byte
    dirty: int
    stamp: int  # of the first write to it
    code: int
    lasti: int


LINE_BYTES = Line.SIZE + CACHE_LINE


@record
class Extent(Record):
    """Where one local memory lies among a core's, and its bytes on each kind of core."""

    start: int
    on_vector_core: int
    on_cube_core: int


@record
class Layout(Record):
    """Where the lanes of a vector instruction's operand lie. They come in groups, `step` bytes apart."""

    address: int
    bits: int  # of each lane
    group: int  # lanes in a group
    stride: int  # 1 if the groups follow one another
    step: int
    pitch: int


@record
class Note(Record):
    """A hazard, a remark, or the read that undefined bytes came from, with all its details."""

    fault: int
    severity: int
    stamp: int
    op: int
    dtypes: int  # a byte for each tensor operand: its code plus one
    code: int
    lasti: int
    core: int
    pipe: int
    start: int
    end: int
    buffer: int
    size: int
    memory: int
    phase: int
    buffer_code: int
    buffer_lasti: int
    other_code: int
    other_lasti: int
    other_core: int
    other_pipe: int
    origin: int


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
    code_fetch: float
    tiling_fetch: float
    tiling_line: float
    issue: float
    sync_issue: float
    queue_operation: float
    vector_queue: float
    copy_queue: float
    cube_queue: float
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
    unaligned_store: float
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
    l2_wait_cycles: float  # the same for L2's
    # Parts of `core_cycles`.
    code_fetch_cycles: float
    tiling_cycles: float
    full_queue_cycles: float
    result_wait_cycles: float  # the scalar pipe waits for another pipe's result
    bank_conflict_cycles: float
    unaligned_row_cycles: float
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
    space_bytes: int  # all local memories of one core
    # Addresses of the tables.
    costs: int
    extents: int
    layouts: int
    totals: int
    core_table: int
    slot_table: int
    clock_table: int
    news_table: int
    code_table: int
    queue_table: int  # for each pipe, a ring of when its latest instructions start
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
    origins: int
    origin_count: int
    origin_capacity: int
    notes: int
    note_count: int
    remark_count: int
    # The device and the launch.
    values: int
    trace: int
    synchronous: int
    keep_going: int
    launch: int
    vector_cores: int
    cube_cores: int
    working_set: int  # bytes of the tensors that the launch has copied from or to
    moved_bytes: int
    bus_bytes: int
    cold_bytes: int  # those that were read for the first time
    # The instruction. Stamps only ever grow, so what an earlier launch left in a clock orders nothing.
    stamp: int
    row: int
    code: int
    lasti: int
    core: int
    local_memory: int  # the address of that core's UB
    pipe: int
    finish: float
    fetched: int
    cleared: int  # the stamp of an instruction that is known to have no race in global memory
    undefined: int  # whether the instruction has read undefined bytes, and must pass them on
    # Its lanes: see `masks`.
    width: int
    last_width: int
    rows: int
    repeat_lanes: int  # 0 unless it is masked
    holes: int  # the address of its mask, if that has holes
    # The hazard that stopped the launch, and the details of the next note.
    fault: int
    shared_start: int
    shared_end: int
    other_code: int
    other_lasti: int
    other_core: int
    other_pipe: int
    other_kind: int
    origin: int
