"""A host's processes: the loader imports one library, and the caller answers calls on it."""

import faulthandler
import gc
import os
import resource
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress
from types import ModuleType

import numpy as np

from farm.host import memory, wire
from farm.host.forking import become_caller, can_fork
from farm.host.lifetime import die_with
from farm.host.loaded_code import LoadedCode
from farm.host.loading import load
from farm.host.messages import BatchRequest, CallerStarted, LoadReply, LoadRequest, MemoryReply
from farm.host.process_setup import keep_freed_memory
from farm.host.server import Server, describe


def _warm_up(library: ModuleType) -> None:
    """The simulator compiles itself on first use, which must not count against a case's time."""
    if library.__name__ == "opsnn":
        with suppress(Exception):
            library.run("relu", [np.zeros(1, np.float32)], {})
            # What most operators share would otherwise be imported again by every caller.
            for op in ("softmax", "matmul"):
                library.prepare(op, [], {})


def _give_up_our_name() -> None:
    """The library may have its own package named `farm`. All that the host needs of ours is loaded."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "farm"]:
        del sys.modules[name]


def _send(channel: socket.socket, header: Mapping[str, object]) -> None:
    channel.sendall(b"".join(wire.message(header)))


def _load(request: LoadRequest) -> tuple[Server, LoadReply]:
    # Unlike a cap on address space, this leaves room for what device drivers map and never touch.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (request["memory"], request["memory"]))
    os.environ.update(request["environment"])
    if request["start_in"]:
        os.chdir(request["start_in"])
    if not request["module"].startswith("farm."):
        _give_up_our_name()
    loaded_code = LoadedCode()
    server = Server(
        load(request["module"], request["folder"], request["paths"]), request["folder"], loaded_code
    )
    server.configure(request["options"])
    _warm_up(server.library)
    return server, LoadReply(
        loaded=loaded_code.news(), offers=server.offers, declarations=server.declarations()
    )


def _answer_batch(server: Server, channel: socket.socket, batch: BatchRequest, bodies: bytearray) -> None:
    memory.fill_new_memory(batch["fill_memory"])
    for answer in server.answers(batch, bodies):
        while answer:  # A large output must be freed before the next call is made.
            channel.sendall(answer.pop(0))
    memory.fill_new_memory(False)


def _answer_requests(server: Server, channel: socket.socket) -> None:
    stream, growth = channel.makefile("rb"), memory.Growth()
    _send(channel, CallerStarted(pid=os.getpid()))
    while True:
        request, bodies = wire.receive(stream)
        if "measure_memory" in request:
            _send(channel, MemoryReply(grown_bytes=growth.since_last_asked(request["negligible"])))
        else:
            _answer_batch(server, channel, request, bodies)


def _serve(control: socket.socket) -> None:
    request: LoadRequest = wire.receive(control.makefile("rb"))[0]
    try:
        server, reply = _load(request)
        gc.freeze()
        reply["forks"] = can_fork(control)
        _send(control, reply)
    except Exception as error:
        _send(control, LoadReply(error=describe(error, request["folder"])))
        return
    _answer_requests(server, become_caller(control, forks=reply["forks"]))


def main(descriptor: int, parent: int) -> None:
    die_with(parent)
    keep_freed_memory()
    faulthandler.enable(sys.stdout)  # An adapter may be listening to standard error.
    os.set_inheritable(descriptor, False)
    with suppress(EOFError, ConnectionError):
        _serve(socket.socket(fileno=descriptor))
