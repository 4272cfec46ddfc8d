"""The numbers that the kernel API writes into the instruction log and the engine reads back.

docs/engine.md gives the cells and fields of each row.
"""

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
    BT = 6  # the bias table
    FB = 7  # fixpipe's buffer of scales
    INDICES = 8  # of a sparse B: two bits for each byte of L0B
    # Not on the chip. Instructions take these two as UB.
    SPARE = 9  # temporaries of functions that are made of several instructions
    REGISTERS = 10  # the compare mask, and counts and sums that the scalar pipe fetches; they never race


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


class Contents(IntEnum):
    """What a tensor in global memory starts with."""

    INPUT = 0  # values, which no kernel may change
    UNWRITTEN = 1
    INITIALISED = 2


class Padding(IntEnum):
    """What fills out the rows of a padded copy."""

    FIRST_ELEMENT = 0
    VALUE = 1
    UNDEFINED = 2


class Indexing(IntEnum):
    """What the indices of a gather count, and what each of them fetches."""

    ELEMENTS = 0
    BYTES = 1
    BLOCKS = 2  # they count bytes, and each fetches a block


class CrossCore(IntEnum):
    """The cores that a cross-core flag joins."""

    SAME_KIND = 0
    VECTOR_PAIR = 1
    GROUP = 2  # a cube core and its vector cores


class LeftLayout(IntEnum):
    """How a product's A lies in L0A."""

    PLAIN = 0
    WIDE = 1  # float32, with k rounded up to 16 as a transposing load leaves it
    VECTOR = 2  # its one row is contiguous


class Packing(IntEnum):
    """What a product's bytes of int8 hold."""

    PLAIN = 0
    NIBBLES = 1  # two elements each
    SPARSE = 2  # B has two of every four elements along k, and indices say which


class UnitFlag(IntEnum):
    """How a product or a fixpipe uses the flags of its fractals in L0C."""

    OFF = 0
    KEEP = 2  # it waits for its turn
    PASS = 3  # and then gives the turn to the other pipe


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
    REDUCE_ALL = auto()
    REDUCE_BLOCKS = auto()
    REDUCE_PAIRS = auto()
    BRCB = auto()
    ARANGE = auto()
    GATHER = auto()
    SCATTER = auto()
    TRANSPOSE = auto()
    SORT = auto()
    GATHER_MASK = auto()
    TRANSPOSE_BLOCKS = auto()
    SORT32 = auto()
    MERGE_SORT = auto()
    CAST_INT4 = auto()
    # Copies and scalar access.
    COPY = auto()
    COPY_PAD = auto()
    COPY_INDEXED = auto()
    GET_VALUE = auto()
    SET_VALUE = auto()
    POINTER_WRITE = auto()
    FLUSH_CACHE = auto()
    # The cube's path.
    ND2NZ = auto()
    FILL = auto()
    LOAD_FRACTALS = auto()
    LOAD_DATA = auto()
    IM2COL = auto()
    LOAD_TABLE = auto()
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
    CLEAR_UNIT_FLAGS = auto()
    SEND = auto()
    RECEIVE = auto()
    ARRIVE = auto()
    # Bookkeeping.
    SET_ATOMIC = auto()
    SET_SATURATION = auto()
    SET_MASK = auto()
    SET_COUNTER_MODE = auto()
    SET_AUTO_SYNC = auto()
    DECLARE_LOCAL = auto()
    DECLARE_GLOBAL = auto()
    DOWNLOAD = auto()
    READ_TILING = auto()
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
    FIELD_OVERFLOW = auto()
    STALE_CACHE = auto()


FRACTAL = 16  # rows of the cube's unit of work
FRACTAL_BYTES = 512  # of A or B
SUMS_ROW, SUMS_BYTES = 64, 1024  # a row of a fractal of C, and all of it
LOCAL_BUFFERS = 128  # buffer numbers below this are a core's own; the rest are in global memory
GLOBAL_BUFFERS = 1 << 16
SCALAR_OPERAND = -1  # in place of a buffer number: the instruction's scalar
BITS_OPERAND = -2  # in place of a buffer number: the cell's offset holds the bits of one element
DENSE = -(1 << 62)  # in place of a pitch: rows follow one another
MASKED = -(1 << 61)  # in place of a width: rows are the chip's repeats, under the core's mask
NATIVE_CODE = 0  # in place of a Python function: the row's `lasti` numbers a call stack of compiled code

# Limits of the chip's fields and resources.
MOST_REPEATS = 255
MOST_STRIDE = 65535
MOST_COPY_ROWS = 4095
MOST_COPY_BYTES = (1 << 21) - 1
MOST_NZ_ROWS = 16384
MOST_CUBE_SIDE = 4095
MOST_BUFFERS = 64
MOST_ALLOCATED = 8  # queue buffers of one position at a time
POSITIONS = 16
EVENT_IDS = 8
MASK_BITS = 128
LONGEST_QUEUE = 64  # instructions that can wait for one pipe
CACHE_LINE = 64
FIXPIPE_BUFFER_BYTES = 2048
SPARE_BYTES = 1 << 19
REGISTER_BYTES = 256

# Each core has a row of slots that hold a clock: its pipes, then whatever one pipe signals to another.
MEETING_SLOTS = 8
MESSAGE_SLOTS = MEETING_SLOTS + 4
BUFFER_SLOTS = MESSAGE_SLOTS + 64  # the slots before these carry signals between cores
FLAG_SLOTS = BUFFER_SLOTS + LOCAL_BUFFERS
UNIT_SLOTS = FLAG_SLOTS + Pipe.ALL * Pipe.ALL * EVENT_IDS
SLOTS = UNIT_SLOTS + 256
