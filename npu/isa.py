"""The numbers that the kernel API writes into the instruction log and the engine reads back."""

from enum import IntEnum, auto


class Pipe(IntEnum):
    """The pipes of a core. The scalar pipe issues to the others, which run concurrently."""

    S = 0
    V = 1
    M = 2
    MTE1 = 3
    MTE2 = 4
    MTE3 = 5
    FIX = 6
    ALL = 7


PIPE_NAMES = ("scalar", "vector", "cube", "mte1", "mte2", "mte3", "fixpipe")


class Memory(IntEnum):
    GM = 0
    UB = 1
    L1 = 2
    L0A = 3
    L0B = 4
    L0C = 5
    BT = 6


class RoundMode(IntEnum):
    RINT = 0  # to nearest, ties to even
    ROUND = 1  # to nearest, ties away from zero
    FLOOR = 2
    CEIL = 3
    TRUNC = 4
    ODD = 5


class Compare(IntEnum):
    EQ = 0
    NE = 1
    LT = 2
    LE = 3
    GT = 4
    GE = 5


class Atomic(IntEnum):
    NONE = 0
    ADD = 1
    MAX = 2
    MIN = 3


class Op(IntEnum):
    """Opcodes, grouped by the part of the engine that runs them."""

    # Lane by lane on the vector unit.
    ADD = 0
    SUB = auto()
    MUL = auto()
    DIV = auto()
    MAX = auto()
    MIN = auto()
    MUL_ADD = auto()
    ABS = auto()
    RELU = auto()
    LEAKY_RELU = auto()
    EXP = auto()
    LN = auto()
    SQRT = auto()
    RSQRT = auto()
    RECIPROCAL = auto()
    AND = auto()
    OR = auto()
    NOT = auto()
    SHIFT_LEFT = auto()
    SHIFT_RIGHT = auto()
    MOVE = auto()
    CAST = auto()
    COMPARE = auto()
    SELECT = auto()
    # Across lanes on the vector unit.
    REDUCE = auto()
    BRCB = auto()
    ARANGE = auto()
    GATHER = auto()
    SCATTER = auto()
    TRANSPOSE = auto()
    SORT = auto()
    # Copies and scalar access.
    COPY = auto()
    COPY_PAD = auto()
    COPY_INDEXED = auto()
    GET_VALUE = auto()
    SET_VALUE = auto()
    # The cube's path.
    ND2NZ = auto()
    LOAD_DATA = auto()
    IM2COL = auto()
    LOAD_BIAS = auto()
    MMAD = auto()
    FIXPIPE = auto()
    # Synchronisation.
    ALLOC = auto()
    ENQUE = auto()
    DEQUE = auto()
    FREE = auto()
    SET_FLAG = auto()
    WAIT_FLAG = auto()
    BARRIER = auto()
    SEND = auto()
    RECEIVE = auto()
    ARRIVE = auto()
    # Bookkeeping.
    SET_ATOMIC = auto()
    SET_SATURATION = auto()
    DECLARE_LOCAL = auto()
    DECLARE_GLOBAL = auto()
    DOWNLOAD = auto()
    LAUNCH = auto()
    START_CORE = auto()
    RESUME_CORE = auto()
    END_CORE = auto()
    END_LAUNCH = auto()
    # Arithmetic that the engine needs and no kernel can issue.
    ATOMIC = auto()
    SATURATE = auto()
    WIDEN = auto()


class Fault(IntEnum):
    """Kinds of hazard. A kind's public name is its own, in lower case with hyphens."""

    NONE = 0
    OUT_OF_BOUNDS = auto()
    MISALIGNED = auto()
    UNWRITTEN_READ = auto()
    UNWRITTEN_OUTPUT = auto()
    INPUT_OVERWRITTEN = auto()
    USE_AFTER_FREE = auto()
    BUFFER_OVERFLOW = auto()
    RACE_RAW = auto()
    RACE_WAR = auto()
    RACE_WAW = auto()
    OPERAND_OVERLAP = auto()
    UNPAIRED_FLAG = auto()
    QUEUE_MISUSE = auto()
    DEADLOCK = auto()
    UNSUPPORTED_DTYPE = auto()
    ILLEGAL_INSTRUCTION = auto()
    MODE_LEFT_ON = auto()


FRACTAL = 16  # rows of the cube's unit of work
LOCAL_BUFFERS = 64  # buffer numbers below this are a core's own; the rest are in global memory
GLOBAL_BUFFERS = 1 << 16
SCALAR_OPERAND = -1  # in place of a buffer number: the instruction's scalar
DENSE = -(1 << 62)  # in place of a pitch: rows follow one another

# Each core has a row of slots that hold a clock: its pipes, then whatever one pipe signals to another.
BUFFER_SLOTS = 8
FLAG_SLOTS = BUFFER_SLOTS + LOCAL_BUFFERS
MESSAGE_SLOTS = FLAG_SLOTS + 54
MEETING_SLOTS = MESSAGE_SLOTS + 64
SLOTS = MEETING_SLOTS + 2
