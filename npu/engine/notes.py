"""Noting hazards and remarks, and the reads that undefined bytes came from. `diagnosis` words them."""

from npu.engine.jit import inlined, linked
from npu.engine.state import FATAL, MOST_NOTES, REMARK, SURVIVABLE, Note, State
from npu.engine.tables import (
    NOTE_BYTES,
    buffer_at,
    buffer_entry,
    cell_count,
    is_tensor,
    note_at,
    operand,
    origin_note,
    row_at,
)
from npu.isa import LOCAL_BUFFERS, Fault, Op


@linked
def _write(s: State, note: Note, fault: int, number: int, start: int, end: int) -> None:
    op = row_at(s.row).op
    note.fault, note.stamp, note.op, note.code, note.lasti = fault, s.stamp, op, s.code, s.lasti
    note.core, note.pipe, note.buffer, note.start, note.end = s.core, s.pipe, number, start, end
    note.other_code, note.other_lasti, note.origin = s.other_code, s.other_lasti, s.origin
    note.other_core, note.other_pipe, note.dtypes = s.other_core, s.other_pipe, 0
    if number >= 0:
        buffer = buffer_at(buffer_entry(s, number))
        note.size, note.memory, note.phase = buffer.size, buffer.memory, buffer.phase
        note.buffer_code, note.buffer_lasti = buffer.code, buffer.lasti
    for index in range(min(cell_count(s), 3 if op < Op.MERGE_SORT or op == Op.MMAD else 2)):
        if is_tensor(operand(s, index)):
            note.dtypes |= operand(s, index).dtype + 1 << 8 * index


@inlined
def _is_race(fault: int) -> bool:
    return Fault.RACE_RAW <= fault <= Fault.RACE_WAW


@inlined
def _is_new(s: State, fault: int, severity: int, number: int) -> bool:
    """Whether there is room for a note, and no earlier one has its kind and its lines."""
    if (s.remark_count if severity == REMARK else s.note_count - s.remark_count) >= MOST_NOTES:
        return False
    for index in range(s.note_count):
        note = note_at(s.notes + index * NOTE_BYTES)
        same_lines = note.code == s.code and note.lasti == s.lasti and note.other_code == s.other_code
        same_lines &= s.other_code < 0 or note.other_lasti == s.other_lasti
        same_buffer = note.buffer == number or number < LOCAL_BUFFERS
        same_kind = note.fault == fault or (_is_race(note.fault) and _is_race(fault))
        if same_kind and note.severity == severity and same_lines and same_buffer:
            return False
    return True


@linked
def report(s: State, fault: int, severity: int, number: int, start: int, end: int) -> None:
    """Note something about bytes of a buffer, or with a negative number about the whole instruction."""
    stops = severity == FATAL or (severity == SURVIVABLE and not s.keep_going)
    if s.fault == 0 and (stops or _is_new(s, fault, severity, number)):
        note = note_at(s.notes + s.note_count * NOTE_BYTES)
        _write(s, note, fault, number, start, end)
        note.severity = severity
        s.note_count += 1
        s.remark_count += severity == REMARK
        s.fault = fault if stops else 0
    s.other_code, s.origin = -1, 0


@inlined
def fail(s: State, fault: Fault, number: int, start: int, end: int) -> None:
    """A hazard after which the instruction has no meaning."""
    report(s, fault.value, FATAL, number, start, end)


@inlined
def warn(s: State, fault: Fault, number: int, start: int, end: int) -> None:
    """A hazard that a launch may go on after."""
    report(s, fault.value, SURVIVABLE, number, start, end)


@inlined
def remark(s: State, fault: Fault, number: int, start: int, end: int) -> None:
    report(s, fault.value, REMARK, number, start, end)


@inlined
def refuse(s: State, fault: Fault) -> None:
    report(s, fault.value, FATAL, -1, 0, 0)


@inlined
def require_types(s: State, fit: bool) -> None:
    if not fit:
        refuse(s, Fault.UNSUPPORTED_DTYPE)


@linked
def known_origin(s: State, fault: int, number: int) -> int:
    """The origin of this kind that the instruction has made for a buffer, or 0."""
    origin = s.origin_count - 1
    while origin and origin_note(s, origin).stamp == s.stamp:
        if origin_note(s, origin).buffer == number and origin_note(s, origin).fault == fault:
            return origin
        origin -= 1
    return 0


@linked
def new_origin(s: State, fault: int, number: int, start: int, end: int) -> int:
    _write(s, origin_note(s, s.origin_count), fault, number, start, end)
    s.origin_count += 1
    return s.origin_count - 1
