"""The pass over the log: each row is timed, checked and executed by its unit, in program order."""

from npu.engine import (
    bookkeeping,
    copy_unit,
    cross_lane,
    cube_loads,
    cube_unit,
    fixpipe,
    gathers,
    reductions,
    scalar_unit,
    sorting,
    sync_unit,
    vector_unit,
)
from npu.engine.elements import item_size
from npu.engine.jit import i64, inlined, linked, use_rows
from npu.engine.masks import take_mask
from npu.engine.notes import refuse
from npu.engine.state import SPARE_ORIGINS, Row, State
from npu.engine.tables import ROW_BYTES, cell, operand, row_at, state_at, this_core
from npu.isa import CACHE_LINE, MASK_BITS, MASKED, Fault, Op

LARGEST_COUNT = 1 << 31


@inlined
def _most_accesses(s: State, row: Row) -> int:
    """An upper bound on the accesses that a row adds to the pool."""
    if row.op == Op.COPY_PAD or row.op == Op.COPY or row.op == Op.FIXPIPE:  # a loop
        return 4 * int(i64(cell(s, 2))[0]) + 8
    if row.width == MASKED:  # with holes, a gather has an access for each run of lanes in each repeat
        counted = (this_core(s).mask_low & 0xFFFFFFFF) // 8 if this_core(s).counter_mode else 0
        return min(counted + MASK_BITS * (min(row.rows, 256) + 8), s.scratch_part)
    is_indexed = row.op == Op.GATHER or row.op == Op.SCATTER
    if is_indexed and (operand(s, 0).block_stride != 1 or operand(s, 2).block_stride != 1):
        return min(row.width * (row.rows + 2), s.scratch_part) + 8
    write_backs = this_core(s).dirty_lines * CACHE_LINE  # an access for each run of bytes, at worst
    if row.op < Op.FIXPIPE:
        return min(row.width * 4 + row.rows, s.scratch_part) + write_backs + 64
    return write_backs + 8


@inlined
def _choose_lanes(s: State, row: Row) -> None:
    s.width = s.last_width = row.width
    s.rows, s.repeat_lanes, s.holes = row.rows, 0, 0
    if row.width == MASKED:
        if row.op <= Op.SELECT:
            take_mask(s, row, vector_unit.widest_size(s))
        elif row.op <= Op.REDUCE_PAIRS or row.op == Op.GATHER:
            take_mask(s, row, item_size(operand(s, 1).dtype))
        elif row.op == Op.BRCB:
            s.width = cross_lane.BRCB_LANES
    if not (0 <= s.width < LARGEST_COUNT and 0 <= s.rows < LARGEST_COUNT):
        refuse(s, Fault.ILLEGAL_INSTRUCTION)


@inlined
def _run_across_lanes(s: State, row: Row) -> None:
    op = row.op
    if op == Op.REDUCE or op == Op.REDUCE_ALL:
        reductions.run_reduce(s, row)
    elif op == Op.REDUCE_BLOCKS or op == Op.REDUCE_PAIRS:
        reductions.run_reduce_groups(s, row)
    elif op == Op.BRCB:
        cross_lane.run_brcb(s, row)
    elif op == Op.ARANGE:
        cross_lane.run_arange(s, row)
    elif op == Op.GATHER or op == Op.SCATTER:
        gathers.run_indexed(s, row)
    elif op == Op.GATHER_MASK:
        gathers.run_gather_mask(s, row)
    elif op == Op.TRANSPOSE:
        cross_lane.run_transpose(s, row)
    elif op == Op.TRANSPOSE_BLOCKS:
        cross_lane.run_transpose_blocks(s, row)
    elif op == Op.SORT:
        sorting.run_sort(s, row)
    elif op == Op.SORT32:
        sorting.run_sort32(s, row)
    elif op == Op.MERGE_SORT:
        sorting.run_merge_sort(s, row)
    else:
        cross_lane.run_cast_int4(s, row)


@inlined
def _run_data_row(s: State, row: Row) -> None:
    op = row.op
    if op <= Op.SELECT:
        vector_unit.run_lanewise(s, row)
    elif op < Op.COPY:
        _run_across_lanes(s, row)
    elif op == Op.COPY or op == Op.COPY_PAD:
        copy_unit.run_copy(s, row)
    elif op == Op.COPY_INDEXED:
        copy_unit.run_indexed_copy(s, row)
    elif op <= Op.FLUSH_CACHE:
        scalar_unit.run_scalar(s, row)
    elif op == Op.ND2NZ:
        cube_loads.run_nd2nz(s, row)
    elif op == Op.FILL:
        cube_loads.run_fill(s, row)
    elif op == Op.LOAD_FRACTALS:
        cube_loads.run_load_fractals(s, row)
    elif op == Op.LOAD_DATA:
        cube_loads.run_load_data(s, row)
    elif op == Op.IM2COL:
        cube_loads.run_im2col(s, row)
    elif op == Op.LOAD_TABLE:
        cube_unit.run_load_table(s, row)
    elif op == Op.MMAD:
        cube_unit.run_mmad(s, row)
    else:
        fixpipe.run_fixpipe(s, row)


@linked
def advance(state: int, rows: int, start: int, end: int) -> int:
    """Run the rows between two offsets. Gives where it stopped: early at a hazard or a full pool."""
    use_rows(rows + start, rows + end)
    s = state_at(state)
    while start < end:
        s.row, row = rows + start, row_at(rows + start)
        if (
            s.access_count + _most_accesses(s, row) > s.access_capacity
            or s.event_count + 2 > s.event_capacity
            or s.origin_count + SPARE_ORIGINS > s.origin_capacity
        ):
            break
        s.stamp += 1
        s.code, s.lasti, s.undefined = row.code, row.lasti, 0
        if row.op > Op.ARRIVE:
            bookkeeping.run_bookkeeping(s, row)
        elif row.op > Op.FREE:
            sync_unit.run_sync(s, row)
        elif row.op > Op.FIXPIPE:
            sync_unit.run_queue(s, row)
        else:
            _choose_lanes(s, row)
            if s.width and s.rows and not s.fault:
                _run_data_row(s, row)
        if s.fault:
            break
        start += ROW_BYTES + row.length
    return start
