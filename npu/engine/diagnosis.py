"""From the numbers that the engine leaves at a hazard to words."""

from npu.dtypes import DTYPES
from npu.engine.state import HELD, IDLE, PLAIN, QUEUED, REMARK, TAKEN, Note, State
from npu.hazards import Hazard, kind_of
from npu.isa import LOCAL_BUFFERS, MOST_ALLOCATED, MOST_REPEATS, NATIVE_CODE, PIPE_NAMES, Fault, Memory, Op
from npu.log import line_of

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
    Fault.BUFFER_OVERFLOW: "{buffer} would end at byte {end}, which this core's memory does not reach",
    Fault.OPERAND_OVERLAP: "{op} both reads and writes {bytes}, at different places in its operands",
    Fault.UNPAIRED_FLAG: "a flag is set, and not waited for before its next set or the kernel's end",
    Fault.QUEUE_MISUSE: "{op} finds that {buffer} {phase}",
    Fault.DEADLOCK: "wait_flag waits for ever: the flag is not set before it",
    Fault.UNSUPPORTED_DTYPE: "this chip has no {op} for {dtypes}",
    Fault.ILLEGAL_INSTRUCTION: "{op} cannot take {buffer}",
    Fault.MODE_LEFT_ON: "the kernel ends in atomic or saturation mode",
    Fault.FIELD_OVERFLOW: f"{{op}} has more than {MOST_REPEATS} repeats, or a list longer than its field",
    Fault.STALE_CACHE: "{bytes} are in a scalar pipe's cache, while another core or a copy uses that line",
}
_WORDS_FOR_OP = {
    (
        Fault.BUFFER_OVERFLOW,
        Op.ALLOC,
    ): f"more than {MOST_ALLOCATED} buffers of one position are allocated at once",
    (Fault.DEADLOCK, Op.MMAD): "mmad waits for ever: no fixpipe has passed the unit flags of its C back",
    (Fault.DEADLOCK, Op.FIXPIPE): "fixpipe waits for ever: no mmad has passed it the unit flags of its C",
    (Fault.ILLEGAL_INSTRUCTION, Op.SET_FLAG): "this core has no flag with these pipes and this id",
    (Fault.ILLEGAL_INSTRUCTION, Op.WAIT_FLAG): "this core has no flag with these pipes and this id",
}
_OP_NAMES = {
    Op.LOAD_FRACTALS: "load_data",
    Op.LOAD_TABLE: "the load of a table",
    Op.END_CORE: "the kernel's end",
    Op.COPY: "data_copy",
    Op.COPY_PAD: "data_copy_pad",
    Op.ALLOC: "alloc_tensor",
    Op.FREE: "free_tensor",
    Op.POINTER_WRITE: "a store through a pointer",
}
_HARMLESS = {
    Fault.OUT_OF_BOUNDS: "Memory is there, and what was read counts as undefined",
    Fault.USE_AFTER_FREE: "That is harmless until the slot is filled again",
}


def describe_notes(state: State, names: list[str], remarks: bool) -> list[Hazard]:
    """The device's hazards, or its remarks. `names` are those of the buffers in global memory."""
    notes = (Note * state.note_count).from_address(state.notes)
    described = [
        (note, _describe(note, state, names)) for note in notes if (note.severity == REMARK) == remarks
    ]
    return [hazard.in_ascend_c() if _is_native(note) else hazard for note, hazard in described]


def _is_native(note: Note) -> bool:
    return NATIVE_CODE in (note.code, note.other_code) or (
        note.buffer >= 0 and note.buffer_code == NATIVE_CODE
    )


def _describe(note: Note, state: State, names: list[str]) -> Hazard:
    fault = Fault(note.fault)
    sites = [(note.code, note.lasti), (note.other_code, note.other_lasti)]
    lines = [line_of(*site) for site in sites if site[0] >= 0]
    if not lines and note.buffer >= 0 and note.buffer_code >= 0:
        lines.append(line_of(note.buffer_code, note.buffer_lasti))
    if note.severity == REMARK:
        return Hazard(kind_of(fault), f"{_tell(note, names)}. {_HARMLESS[fault]}.", lines)
    if note.origin:
        origin = Note.from_address(state.origins + note.origin * Note.SIZE)
        return Hazard.of(fault, _tell_undefined(note, origin, names), lines)
    return Hazard.of(fault, _tell(note, names), lines)


def _tell(note: Note, names: list[str]) -> str:
    fault, op, place = Fault(note.fault), _name_op(note), _name_bytes(note, names)
    if fault in _RACES:
        does, did = _RACES[fault]
        return (
            f"{op} on core {note.core}'s {PIPE_NAMES[note.pipe]} pipe {does} {place}, while core "
            f"{note.other_core}'s {PIPE_NAMES[note.other_pipe]} pipe may still {did} them"
        )
    codes = note.dtypes.to_bytes(8, "little") if fault == Fault.UNSUPPORTED_DTYPE else b""
    return _WORDS_FOR_OP.get((fault, Op(note.op)), _WORDS[fault]).format(
        op=op,
        buffer=_name_buffer(note, names),
        bytes=place,
        start=note.start,
        end=note.end,
        dtypes=", ".join(DTYPES[code - 1].name for code in codes if code),
        phase=_PHASES.get(note.phase),
    )


def _tell_undefined(use: Note, origin: Note, names: list[str]) -> str:
    if origin.buffer < 0:
        source = f"{_name_op(origin)} pads its rows with arbitrary values"
    elif origin.fault == Fault.OUT_OF_BOUNDS:
        source = f"{_name_op(origin)} reads past the end of {_name_buffer(origin, names)}"
    else:
        source = f"{_name_op(origin)} reads from {_name_bytes(origin, names)}, which nothing has written"
    if use.op == Op.DOWNLOAD:
        return f"{source}, and that reaches {_name_bytes(use, names)}"
    return f"{source}, and that reaches {_name_op(use)} through {_name_bytes(use, names)}"


def _name_op(note: Note) -> str:
    return _OP_NAMES.get(Op(note.op), Op(note.op).name.lower())


def _name_bytes(note: Note, names: list[str]) -> str:
    return f"bytes {note.start} to {note.end} of {_name_buffer(note, names)}"


def _name_buffer(note: Note, names: list[str]) -> str:
    if note.buffer < 0:
        return "these counts or strides"
    if note.buffer >= LOCAL_BUFFERS + len(names):
        return "a tensor of an earlier Device"
    if note.buffer >= LOCAL_BUFFERS:
        return f"{names[note.buffer - LOCAL_BUFFERS]} ({note.size} bytes in GM)"
    if note.buffer_code < 0:  # a compiled kernel reaches the whole memory by address
        return f"{Memory(note.memory).name} ({note.size} bytes)"
    made_at = line_of(note.buffer_code, note.buffer_lasti)
    return f"the buffer from {made_at} ({note.size} bytes in {Memory(note.memory).name})"
