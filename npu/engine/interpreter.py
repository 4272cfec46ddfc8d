"""The pass over the log: each row is timed, checked and executed by its unit, in program order."""

from npu.engine import bookkeeping, copy_unit, cross_lane, cube_loads, cube_unit, sync_unit, vector_unit
from npu.engine.jit import i64, inlined, linked
from npu.engine.state import Row, State
from npu.engine.tables import ROW_BYTES, cell, refuse, row_at, state_at
from npu.isa import Fault, Op

LARGEST_COUNT = 1 << 31


@inlined
def _most_accesses(s: State, row: Row) -> int:
    """An upper bound on the accesses that a row adds to the pool."""
    if row.op == Op.COPY_PAD or row.op == Op.FIXPIPE:  # a loop
        return 2 * int(i64(cell(s, 2))[0]) + 8
    return min(row.width + row.rows, s.scratch_part) + 8 if row.op < Op.FIXPIPE else 8


@inlined
def _run_data_row(s: State, row: Row) -> None:
    op = row.op
    if op <= Op.SELECT:
        vector_unit.run_lanewise(s, row)
    elif op == Op.COPY or op == Op.COPY_PAD:
        copy_unit.run_copy(s, row)
    elif op == Op.REDUCE:
        cross_lane.run_reduce(s, row)
    elif op == Op.BRCB:
        cross_lane.run_brcb(s, row)
    elif op == Op.ARANGE:
        cross_lane.run_arange(s, row)
    elif op == Op.GATHER or op == Op.SCATTER:
        cross_lane.run_indexed(s, row)
    elif op == Op.TRANSPOSE:
        cross_lane.run_transpose(s, row)
    elif op == Op.SORT:
        cross_lane.run_sort(s, row)
    elif op == Op.COPY_INDEXED:
        copy_unit.run_indexed_copy(s, row)
    elif op == Op.GET_VALUE or op == Op.SET_VALUE:
        copy_unit.run_scalar(s, row)
    elif op == Op.ND2NZ:
        cube_loads.run_nd2nz(s, row)
    elif op == Op.LOAD_DATA:
        cube_loads.run_load_data(s, row)
    elif op == Op.IM2COL:
        cube_loads.run_im2col(s, row)
    elif op == Op.LOAD_BIAS:
        cube_unit.run_load_bias(s, row)
    elif op == Op.MMAD:
        cube_unit.run_mmad(s, row)
    else:
        cube_unit.run_fixpipe(s, row)


@linked
def advance(state: int, rows: int, start: int, end: int) -> int:
    """Run the rows between two offsets. Gives where it stopped: early at a hazard or a full pool."""
    s = state_at(state)
    while start < end:
        s.row, row = rows + start, row_at(rows + start)
        if (
            s.access_count + _most_accesses(s, row) > s.access_capacity
            or s.event_count + 2 > s.event_capacity
        ):
            break
        s.stamp += 1
        if row.op > Op.ARRIVE:
            bookkeeping.run_bookkeeping(s, row)
        elif row.op > Op.FREE:
            sync_unit.run_sync(s, row)
        elif row.op > Op.FIXPIPE:
            sync_unit.run_queue(s, row)
        elif not (0 <= row.width < LARGEST_COUNT and 0 <= row.rows < LARGEST_COUNT):
            refuse(s, Fault.ILLEGAL_INSTRUCTION)
        elif row.width and row.rows:
            _run_data_row(s, row)
        if s.fault:
            break
        start += ROW_BYTES + row.length
    return start
