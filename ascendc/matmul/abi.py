"""What a Matmul object's C++ passes to Python. `generated_header` writes it out for C++."""

import ctypes
from ctypes import c_int64
from enum import IntEnum, auto

from ascendc import abi
from ascendc.abi import Cell

SHARED_L1_BUFFER = abi.MATMUL_BUFFERS - 1  # the part of L1 that vector cores have buffers in (TSCM)


class MatmulAction(IntEnum):
    SERVE = 0  # REGIST_MATMUL_OBJ on a cube core
    LEAVE = auto()  # the end of that macro's scope on a vector core
    STAGE = auto()  # a tensor in UB is set as an operand
    COPY_TO_L1 = auto()  # a vector core's row, which its cube core is to run
    ITERATE = auto()
    GET_BLOCK = auto()
    ITERATE_ALL = auto()
    ITERATE_BATCHES = auto()
    GET_BATCH = auto()
    WAIT = auto()
    WAIT_FOR_COPY = auto()
    END = auto()


class MatrixFormat(IntEnum):
    ND = 0
    NZ = auto()
    ND_ALIGN = auto()


class BatchLayout(IntEnum):
    """In the order of `LayoutMode`."""

    NONE = 0
    NORMAL = auto()
    BSNGD = auto()
    SBNGD = auto()
    BNGS1S2 = auto()


class Triangle(IntEnum):
    """The blocks of C that are computed."""

    BOTH = 0
    UPPER = auto()
    LOWER = auto()


def _integers(names: str) -> list[tuple[str, type[c_int64]]]:
    return [(name, c_int64) for name in names.split()]


class MatmulMatrix(ctypes.Structure):
    """`place` has `SCALAR_OPERAND` as its buffer until it is set. The last five are its layout's axes."""

    _fields_ = (("place", Cell), *_integers("format layout is_local is_transposed batches b s n g d"))


class MatmulState(ctypes.Structure):
    _fields_ = (
        *((name, MatmulMatrix) for name in ("a", "b", "c")),
        *((name, Cell) for name in ("bias", "scales", "workspace")),
        *_integers("number is_client restarts"),  # `restarts` is set by whatever starts the iteration again
        *_integers("whole_m whole_n whole_ka whole_kb whole_nc m n k base_m base_n base_k step_ka step_kb"),
        *_integers("has_bias has_scale scale is_hf32 is_int4 is_row_first triangle"),
        *_integers("has_long_rows has_batched_bias has_partial_output"),
    )


class MatmulCall(ctypes.Structure):
    """The arguments of one method. A tensor that it returns is left in `target`."""

    _fields_ = (
        *((name, Cell) for name in ("target", "local")),
        *_integers("is_sync will_wait is_sequential accumulates atomic count stride_a stride_b"),
        *_integers("l1_in_use atomic_of_core is_hf32"),  # the core's own state, which the runtime adds
        ("result", c_int64),
    )
