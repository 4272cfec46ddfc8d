"""Answers calls on a loaded library, through the adapter protocol."""

import os
import traceback
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from time import perf_counter_ns
from types import ModuleType
from typing import Any

import numpy as np

from farm.host import memory, wire
from farm.host.lending import Loan
from farm.host.loaded_code import LoadedCode
from farm.host.messages import (
    GRAPH,
    ArgumentHeader,
    BatchRequest,
    CallReply,
    CallRequest,
    ErrorHeader,
    JsonObject,
)
from farm.host.wire import ProtocolError

OPTIONAL_FUNCTIONS = ("prepare", "last_report", "profile", "prepare_graph", "load_onnx", "run_into")
MAX_MESSAGE = 2000
LINES_KEPT = 5

_Function = Callable[[list[Any]], Any]


class Server:
    """A host process has one. `farm repro --debug` uses one in the farm's own process."""

    def __init__(
        self, library: ModuleType, folder: str | None, loaded_code: LoadedCode | None = None
    ) -> None:
        self.library = library
        self.loaded_code = loaded_code
        self.folder = folder
        self.offers = [name for name in OPTIONAL_FUNCTIONS if hasattr(library, name)]
        self.options: JsonObject | None = None
        self.prepared: _Function | None = None
        self._fills_memory = False
        # The ONNX model that `prepared` runs.
        self.model = b""

    def declarations(self) -> JsonObject:
        return dict(self.library.declarations()) if hasattr(self.library, "declarations") else {}

    def configure(self, options: JsonObject) -> None:
        if options == self.options:
            return
        if hasattr(self.library, "configure"):
            self.options = self.prepared = None
            self.library.configure(dict(options))
        elif "device" in options:
            raise ProtocolError("it has no configure(options), so it cannot be told the --device")
        self.options = options

    def answers(self, batch: BatchRequest, bodies: bytearray) -> Iterator[wire.Parts]:
        """A message for each call, made when it is asked for."""
        rest, self._fills_memory = memoryview(bodies), batch["fill_memory"]
        for number, (call, size) in enumerate(batch["calls"], 1):
            yield self._answer(call, rest[:size], ends_batch=number == len(batch["calls"]))
            rest = rest[size:]

    def _answer(self, call: CallRequest, body: memoryview, *, ends_batch: bool) -> wire.Parts:
        reply: CallReply = {}
        outputs = wire.Body()
        start = perf_counter_ns()
        try:
            self.configure(call["options"])
            if call["inputs"] is None and "model" in call:
                self._loaded_model(call, body)
            elif "prepare_only" in call:
                self._function(call | {"fresh": True})
            elif call["inputs"] is None:
                reply["report"] = self._profile(call)
            elif not self._call_into(call, call["inputs"], body, reply, outputs):
                self._call(call, Loan(call["inputs"], body), body, reply, outputs)
        except Exception as error:
            reply["error"] = describe(error, self.folder)
        if "last_report" in self.offers and "report" not in reply and "prepare_only" not in call:
            try:
                reply["report"] = self.library.last_report()
            except Exception as error:
                reply["report_error"] = self._report_error("the report raised", error)
        reply["busy_ns"] = perf_counter_ns() - start
        if self.loaded_code and (loaded := self.loaded_code.after_call(call["op"], ends_batch=ends_batch)):
            reply["loaded"] = loaded
        try:
            return wire.message(reply, outputs)
        except (TypeError, ValueError, RecursionError) as error:
            reply["report"], reply["report_error"] = None, self._report_error("the report is no JSON:", error)
            return wire.message(reply, outputs)

    def _report_error(self, problem: str, error: Exception) -> ErrorHeader:
        header = describe(error, self.folder)
        header["message"] = f"{problem} {header['type']}: {header['message']}"
        return header

    def _profile(self, call: CallRequest) -> object:
        if "profile" not in self.offers:
            raise NotImplementedError("the library has no profile()")
        return self.library.profile(call["op"], _signature(call["signature"]), call["attrs"])

    def _call(
        self, call: CallRequest, loan: Loan, body: memoryview, reply: CallReply, outputs: wire.Body
    ) -> None:
        if "model" in call:
            function, inputs = self._loaded_model(call, body), loan.inputs
        elif call["op"] == GRAPH:
            function, inputs = self._graph(call, loan.inputs)
        else:
            function, inputs = self._function(call), loan.inputs
        if self._fills_memory:
            memory.fill_small_blocks(loan.element_counts)
        start = perf_counter_ns()
        try:
            results = function(inputs)
        except Exception as error:
            # An exception that reports a hazard may carry the outputs, so that they can be judged as well.
            results = getattr(error, "outputs", None)
            if not isinstance(results, list | tuple):
                raise
            reply["error"] = describe(error, self.folder)
        reply["call_ns"] = perf_counter_ns() - start
        if not isinstance(results, list | tuple):
            raise ProtocolError(f"run() must return a list of arrays, not {type(results).__name__}")
        reply["outputs"] = [outputs.add_dense(_checked(result)) for result in results]
        if changed := loan.changed_inputs():
            reply["changed_inputs"] = changed

    def _call_into(
        self,
        call: CallRequest,
        inputs: list[ArgumentHeader],
        body: memoryview,
        reply: CallReply,
        outputs: wire.Body,
    ) -> bool:
        """Whether the call asks for `run_into`, and the library has that for it."""
        if "into" not in call or "run_into" not in self.offers:
            return False
        given = [one for one in call["into"] if not isinstance(one, int)]
        loan, later = Loan([*inputs, *given], body), count(len(inputs))
        places = [one if isinstance(one, int) else next(later) for one in call["into"]]
        start = perf_counter_ns()
        try:
            self.library.run_into(
                call["op"], loan.inputs[: len(inputs)], call["attrs"], [loan.inputs[at] for at in places]
            )
        except NotImplementedError:
            return False
        reply["call_ns"] = perf_counter_ns() - start
        reply["outputs"] = [outputs.add_dense(loan.take_back(at)) for at in places]
        changed = loan.changed_inputs()
        reply["overrun_outputs"] = [(places.index(at), size) for at, size in changed if at in places]
        reply["changed_inputs"] = [(at, size) for at, size in changed if at not in places]
        return True

    def _graph(self, call: CallRequest, arrays: list[Any]) -> tuple[_Function, list[Any]]:
        """The prepared graph, and those of the arrays that are not its constants."""
        if "prepare_graph" not in self.offers:
            raise NotImplementedError("the library has no prepare_graph()")
        graph, count = call["attrs"], len(call["attrs"]["inputs"])
        constants = dict(zip(graph["constants"], arrays[count:], strict=True))
        prepared = self.library.prepare_graph(graph | {"constants": constants}, _signature(call["signature"]))
        return prepared, arrays[:count]

    def _loaded_model(self, call: CallRequest, body: memoryview) -> _Function:
        """A graph's constants follow its inputs, and are in the model already."""
        model, names = bytes(body[slice(*call["model"])]), call["input_names"]
        if call["fresh"] or self.prepared is None or model != self.model:
            self.prepared, self.model = None, model
            loaded = self.library.load_onnx(model)
            self.prepared = lambda inputs: loaded(dict(zip(names, wire.flattened(inputs), strict=False)))
        return self.prepared

    def _function(self, call: CallRequest) -> _Function:
        if "prepare" not in self.offers:
            return lambda inputs: self.library.run(call["op"], inputs, call["attrs"])
        if call["fresh"] or self.prepared is None:
            self.prepared = None
            self.prepared = self.library.prepare(call["op"], _signature(call["signature"]), call["attrs"])
        return self.prepared


def _signature(described: Any) -> Any:
    """JSON has no tuples; the protocol promises `(dtype, shape)`."""
    if described is None:
        return None
    if described and isinstance(described[0], str):
        return described[0], tuple(described[1])
    return [_signature(member) for member in described]


def _checked(result: object) -> wire.Array:
    if not isinstance(result, (np.ndarray, np.generic)):
        raise ProtocolError(f"an output must be a numpy array, not {type(result).__name__}")
    return np.asarray(result, _as_sent(result.dtype))


@cache
def _as_sent(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind in "OSUMm" or dtype.names or dtype.type is np.void:
        raise ProtocolError(f"an output must hold numbers, not {dtype}")
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def describe(error: BaseException, folder: str | None) -> ErrorHeader:
    """The exception, and the library's own lines that led to it."""
    prefix = f"{folder}{os.sep}"
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    lines = [f"{name.removeprefix(prefix)}:{line}" for name, line in frames if name.startswith(prefix)]
    lines = getattr(error, "source_lines", lines)  # such as those of a compile error
    return {
        "unsupported": isinstance(error, NotImplementedError),
        "type": type(error).__name__,
        "message": str(error).replace(prefix, "")[:MAX_MESSAGE],
        "lines": lines[-LINES_KEPT:],
        "doubt": str(getattr(error, "doubt", "")),
    }
