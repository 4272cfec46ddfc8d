"""The headers of the messages between the farm and a host, as they cross in JSON."""

from collections.abc import Sequence
from typing import Any, NotRequired, TypeAlias, TypedDict

# An operator's attributes, or the options of `configure`: the farm passes them on without reading them.
JsonObject: TypeAlias = dict[str, Any]
# Where some bytes start and end in a message's body.
Span: TypeAlias = tuple[int, int]

# In place of an operator: `attrs` is a graph, and its constants follow its inputs.
GRAPH = "a graph"
# In place of an operator: the call carries an ONNX model of its own.
MODEL = "a model"


class ArrayHeader(TypedDict):
    dtype: str
    shape: Sequence[int]
    at: Span
    # Only for a large input: the file in which it lies, between guard bytes. `at` is then a span of that.
    file: NotRequired[str]
    # Only for a view. Both are in bytes.
    offset: NotRequired[int]
    strides: NotRequired[Sequence[int]]


ArgumentHeader: TypeAlias = "ArrayHeader | list[ArgumentHeader] | None"


class ErrorHeader(TypedDict):
    unsupported: bool
    type: str
    message: str
    lines: list[str]
    # Why the run must get no good verdict, although the call counts as declined. Mostly empty.
    doubt: str


class LoadRequest(TypedDict):
    module: str
    folder: str | None
    # See Installation.
    paths: list[str]
    environment: dict[str, str]
    start_in: str | None
    options: JsonObject
    memory: int


class LoadReply(TypedDict, total=False):
    # The optional functions of the adapter protocol that the library has.
    offers: list[str]
    # What it has loaded from the environment: see LoadedCode.
    loaded: list[tuple[str, str]]
    # The tables of a farm.toml, if the adapter derives them from its library.
    declarations: JsonObject
    # Whether the calls are made in forked copies of the process.
    forks: bool
    error: ErrorHeader


class CallerStarted(TypedDict):
    pid: int


class CallerEnded(TypedDict):
    # Negative for a signal.
    exit_code: int


class MemoryRequest(TypedDict):
    measure_memory: bool
    # See Growth.
    negligible: int | None


class MemoryReply(TypedDict):
    grown_bytes: int


class CallRequest(TypedDict):
    op: str
    signature: list[Any]
    attrs: JsonObject
    # None asks for the library's profile of the call.
    inputs: list[ArgumentHeader] | None
    fresh: bool
    options: JsonObject
    prepare_only: NotRequired[bool]
    # For `run_into`: each output's array, or the position of the input that it overwrites.
    into: NotRequired[list["ArgumentHeader | int"]]
    # The call as an ONNX model, for a library that runs those.
    model: NotRequired[Span]
    input_names: NotRequired[Sequence[str]]


class BatchRequest(TypedDict):
    # Each with the size of its part of the body.
    calls: list[tuple[CallRequest, int]]
    fill_memory: bool


class CallReply(TypedDict, total=False):
    # There are both if the library's exception carried its outputs.
    outputs: list[ArrayHeader]
    error: ErrorHeader
    changed_inputs: list[tuple[int, int]]
    overrun_outputs: list[tuple[int, int]]
    # As the library gave it: the farm's side checks its form.
    report: object
    # Why the library's report could not be fetched or sent.
    report_error: ErrorHeader
    loaded: list[tuple[str, str]]
    call_ns: int
    busy_ns: int
