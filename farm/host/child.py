"""The host process: loads one library and answers calls until the farm hangs up."""

import faulthandler
import gc
import importlib
import importlib.util
import os
import resource
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from time import perf_counter_ns
from types import ModuleType
from typing import Any

import numpy as np

from farm.host import wire
from farm.host.calls import GRAPH, requests_in
from farm.host.lifetime import die_with
from farm.host.process_setup import keep_freed_memory
from farm.host.wire import ProtocolError

Header = dict[str, Any]
# An input's position, its bytes as sent and as lent, the array over those, and the array's form.
_Lent = tuple[int, memoryview, bytearray, wire.Array, tuple[Any, ...]]
MAX_MESSAGE = 2000


def load(module: str, folder: str | None) -> ModuleType:
    if folder is not None:
        sys.path.insert(0, folder)
    if folder is not None and module.endswith(".py"):
        # By path, and under a name of its own: an adapter may be named after what it imports.
        spec = importlib.util.spec_from_file_location("adapter_under_test", Path(folder, module))
        assert spec is not None and spec.loader is not None
        library = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(library)
    else:
        library = importlib.import_module(module)
    if folder is not None and not Path(library.__file__ or "").is_relative_to(folder):
        raise ImportError(f"{module} came from {library.__file__}, not from the snapshot")
    if not callable(getattr(library, "run", None)):
        raise ImportError(f"{module} has no function run(op, inputs, attrs)")
    return library


class Server:
    """Answers calls on a loaded library. `farm repro --debug` uses one in the farm's own process."""

    def __init__(self, library: ModuleType, folder: str | None) -> None:
        self.library = library
        self.folder = folder
        self.prepare = getattr(library, "prepare", None)
        self.last_report = getattr(library, "last_report", None)
        self.options: Header | None = None
        self.prepared: Callable[[list[Any]], Any] | None = None

    def configure(self, options: Header) -> None:
        if options == self.options:
            return
        if hasattr(self.library, "configure"):
            self.options = self.prepared = None
            self.library.configure(dict(options))
        elif "device" in options:
            raise ProtocolError("it has no configure(options), so it cannot be told the --device")
        self.options = options

    def answer(self, call: Header, body: memoryview) -> list[bytes]:
        reply: Header = {}
        outputs = wire.Body()
        start = perf_counter_ns()
        try:
            self.configure(call["options"])
            if call.get("profile"):
                return wire.message({"report": self._profile(call)})
            self._call(call, body, reply, outputs)
        except Exception as error:
            reply["error"] = describe(error, self.folder)
        if self.last_report is not None:
            try:
                reply["report"] = self.last_report()
            except Exception as error:
                broken = ProtocolError(f"last_report() raised {error!r}").with_traceback(error.__traceback__)
                reply.setdefault("error", describe(broken, self.folder))
        reply["busy_ns"] = perf_counter_ns() - start
        return wire.message(reply, outputs)

    def _profile(self, call: Header) -> Any:
        if not hasattr(self.library, "profile"):
            raise NotImplementedError("the library has no profile()")
        return self.library.profile(call["op"], _signature(call["signature"]), call["attrs"])

    def _call(self, call: Header, body: memoryview, reply: Header, outputs: wire.Body) -> None:
        lent: list[_Lent] = []
        inputs = [_argument(body, described, at, lent) for at, described in enumerate(call["inputs"])]
        if call["op"] == GRAPH:
            function, inputs = self._graph(call, inputs)
        else:
            function = self._function(call, body)
        start = perf_counter_ns()
        results = function(inputs)
        reply["ns"] = perf_counter_ns() - start
        if not isinstance(results, (list, tuple)):
            raise ProtocolError(f"run() must return a list of arrays, not {type(results).__name__}")
        reply["outputs"] = [outputs.add_dense(_checked(result)) for result in results]
        for position, original, storage, array, form in lent:
            if storage != original or _form(array) != form:
                reply.setdefault("changed", position)

    def _graph(self, call: Header, arrays: list[Any]) -> tuple[Callable[[list[Any]], Any], list[Any]]:
        """The prepared graph, and those of the arrays that are not its constants."""
        if not hasattr(self.library, "prepare_graph"):
            raise NotImplementedError("the library has no prepare_graph()")
        graph, count = call["attrs"], len(call["attrs"]["inputs"])
        constants = dict(zip(graph["constants"], arrays[count:], strict=True))
        prepared = self.library.prepare_graph(graph | {"constants": constants}, _signature(call["signature"]))
        return prepared, arrays[:count]

    def _function(self, call: Header, body: memoryview) -> Callable[[list[Any]], Any]:
        if self.prepare is None:
            return lambda inputs: self.library.run(call["op"], inputs, call["attrs"])
        if call["fresh"] or self.prepared is None:
            self.prepared = None
            prepare = self.prepare
            if "model" in call:
                prepare = partial(prepare, model=bytes(body[slice(*call["model"])]))
            self.prepared = prepare(call["op"], _signature(call["signature"]), call["attrs"])
        return self.prepared


def _argument(body: memoryview, described: Any, position: int, lent: list[_Lent]) -> Any:
    """A copy that the library may spoil. `lent` keeps what is needed to see whether it did."""
    if described is None:
        return None
    if isinstance(described, list):
        return [_argument(body, member, position, lent) for member in described]
    original = body[slice(*described["at"])]
    storage = bytearray(original)
    array = wire.array_over(storage, described)
    lent.append((position, original, storage, array, _form(array)))
    return array


def _form(array: wire.Array) -> tuple[Any, ...]:
    return array.shape, array.strides, array.dtype


def _signature(described: Any) -> Any:
    """JSON has no tuples; the protocol promises `(dtype, shape)`."""
    if described is None:
        return None
    if described and isinstance(described[0], str):
        return described[0], tuple(described[1])
    return [_signature(member) for member in described]


def _checked(result: Any) -> wire.Array:
    if not isinstance(result, (np.ndarray, np.generic)):
        raise ProtocolError(f"an output must be a numpy array, not {type(result).__name__}")
    return np.asarray(result, _as_sent(result.dtype))


@cache
def _as_sent(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind in "OSUMm" or dtype.names or dtype.type is np.void:
        raise ProtocolError(f"an output must hold numbers, not {dtype}")
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def describe(error: BaseException, folder: str | None) -> Header:
    """The exception, and the library's own lines that led to it."""
    prefix = f"{folder}{os.sep}"
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    return {
        "unsupported": isinstance(error, NotImplementedError),
        "type": type(error).__name__,
        "message": str(error).replace(prefix, "")[:MAX_MESSAGE],
        "lines": [f"{name.removeprefix(prefix)}:{line}" for name, line in frames if name.startswith(prefix)][
            -5:
        ],
    }


def _warm_up(library: ModuleType) -> None:
    """The simulator compiles itself on first use, which must not count against a case's time."""
    if library.__name__ == "opsnn":
        with suppress(Exception):
            library.run("relu", [np.zeros(1, np.float32)], {})


def serve(channel: socket.socket) -> None:
    stream = channel.makefile("rb")
    request, _ = wire.receive(stream)
    # Unlike a cap on address space, this leaves room for what device drivers map and never touch.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (request["memory"], request["memory"]))
    try:
        server = Server(load(request["module"], request["folder"]), request["folder"])
        server.configure(request["options"])
        _warm_up(server.library)
    except Exception as error:
        channel.sendall(b"".join(wire.message({"error": describe(error, request["folder"])})))
        return
    gc.freeze()
    offers = [
        name
        for name in ("prepare", "last_report", "profile", "prepare_graph")
        if hasattr(server.library, name)
    ]
    channel.sendall(b"".join(wire.message({"offers": offers})))
    while True:
        for call, body in requests_in(*wire.receive(stream)):
            channel.sendall(b"".join(server.answer(call, body)))


def main(descriptor: int, parent: int) -> None:
    die_with(parent)
    keep_freed_memory()
    faulthandler.enable()
    os.set_inheritable(descriptor, False)
    with suppress(EOFError, ConnectionError):
        serve(socket.socket(fileno=descriptor))
