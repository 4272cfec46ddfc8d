"""From the numbers that the engine leaves at a hazard to words."""

from npu import log
from npu.dtypes import DTYPES
from npu.engine.state import (
    BUFFER_BYTES,
    HELD,
    IDLE,
    PLAIN,
    QUEUED,
    TAKEN,
    Buffer,
    CoreState,
    Operand,
    Row,
    State,
)
from npu.hazards import Hazard, source_line
from npu.isa import LOCAL_BUFFERS, PIPE_NAMES, SCALAR_OPERAND, Fault, Memory, Op

_RACES = {
    Fault.RACE_RAW: ("reads", "write"),
    Fault.RACE_WAR: ("writes", "read"),
    Fault.RACE_WAW: ("writes", "write"),
}
_PHASES = {
    IDLE: "is not allocated",
    HELD: "is allocated and not enqueued",
    QUEUED: "is enqueued and not dequeued: a deque is missing",
    TAKEN: "is dequeued and not freed",
    PLAIN: "belongs to no queue",
}
_WORDS = {
    Fault.OUT_OF_BOUNDS: "{op} reaches {bytes}",
    Fault.MISALIGNED: "{op} has an operand or row that starts at byte {start} of {buffer}",
    Fault.UNWRITTEN_READ: "{op} reads {bytes}, which nothing has written",
    Fault.UNWRITTEN_OUTPUT: "no kernel wrote {bytes}",
    Fault.INPUT_OVERWRITTEN: "{op} writes {bytes}, which is an input",
    Fault.USE_AFTER_FREE: "{op} uses {bytes} after free_tensor",
    Fault.OPERAND_OVERLAP: "{op} both reads and writes {bytes}, at different places in its operands",
    Fault.UNPAIRED_FLAG: "a flag is set, and not waited for before its next set or the kernel's end",
    Fault.QUEUE_MISUSE: "{op} finds that {buffer} {phase}",
    Fault.DEADLOCK: "wait_flag waits for ever: the flag is not set before it",
    Fault.UNSUPPORTED_DTYPE: "this chip has no {op} for {dtypes}",
    Fault.ILLEGAL_INSTRUCTION: "{op} cannot take {buffer}",
    Fault.MODE_LEFT_ON: "the kernel ends in atomic or saturation mode",
}


def line_of(code: int, lasti: int) -> str:
    if (function := log.codes.get(code)) is None:
        return "an earlier kernel"
    lines = (line for start, end, line in function.co_lines() if start <= lasti < end and line)
    return source_line(function.co_filename, next(lines, function.co_firstlineno))


def buffer_record(state: State, number: int) -> Buffer:
    core = CoreState.from_address(state.core_table + state.core * CoreState.SIZE)
    table = core.buffers if number < LOCAL_BUFFERS else state.global_table
    return Buffer.from_address(table + number * BUFFER_BYTES)


def _name_buffer(state: State, names: list[str]) -> str:
    number = state.fault_buffer
    if number < 0:
        return "these counts or strides"
    buffer = buffer_record(state, number)
    if number >= LOCAL_BUFFERS + len(names):
        return "a tensor of an earlier Device"
    if number >= LOCAL_BUFFERS:
        return f"{names[number - LOCAL_BUFFERS]} ({buffer.size} bytes in GM)"
    made_at = line_of(buffer.code, buffer.lasti)
    return f"the buffer from {made_at} ({buffer.size} bytes in {Memory(buffer.memory).name})"


def _name_dtypes(address: int, row: Row) -> str:
    count = min(row.length // Operand.SIZE, 3 if row.op < Op.COPY or row.op == Op.MMAD else 2)
    operands = [Operand.from_address(address + Row.SIZE + i * Operand.SIZE) for i in range(count)]
    return ", ".join(DTYPES[x.dtype].name for x in operands if x.buffer != SCALAR_OPERAND)


def diagnose(state: State, names: list[str]) -> Hazard:
    """`names` are those of the buffers in global memory."""
    fault, row = Fault(state.fault), Row.from_address(state.row)
    op = "the kernel's end" if row.op == Op.END_CORE else Op(row.op).name.lower()
    record = buffer_record(state, state.fault_buffer) if state.fault_buffer >= 0 else None
    buffer = _name_buffer(state, names)
    place = f"bytes {state.fault_start} to {state.fault_end} of {buffer}"
    lines = [line_of(row.code, row.lasti)] if row.code >= 0 else []
    if state.other_code >= 0:
        lines.append(line_of(state.other_code, state.other_lasti))
    if fault in _RACES:
        does, did = _RACES[fault]
        what = (
            f"{op} on core {state.core}'s {PIPE_NAMES[state.pipe]} pipe {does} {place}, while core "
            f"{state.other_core}'s {PIPE_NAMES[state.other_pipe]} pipe may still {did} them"
        )
    else:
        dtypes = _name_dtypes(state.row, row) if fault == Fault.UNSUPPORTED_DTYPE else ""
        phase = _PHASES[record.phase] if record else ""
        facts = {"bytes": place, "start": state.fault_start, "dtypes": dtypes, "phase": phase}
        what = _WORDS[fault].format(op=op, buffer=buffer, **facts)
    if not lines and record and record.code >= 0:
        lines.append(line_of(record.code, record.lasti))
    return Hazard.of(fault, what, lines)
