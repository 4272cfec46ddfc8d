"""The host process: loads one library and answers calls until the farm hangs up."""

import faulthandler
import gc
import os
import resource
import socket
import sys
from contextlib import suppress
from types import ModuleType

import numpy as np

from farm.host import wire
from farm.host.lifetime import die_with
from farm.host.loaded_code import LoadedCode
from farm.host.loading import load
from farm.host.messages import LoadReply, LoadRequest
from farm.host.process_setup import keep_freed_memory
from farm.host.server import Server, describe


def _warm_up(library: ModuleType) -> None:
    """The simulator compiles itself on first use, which must not count against a case's time."""
    if library.__name__ == "opsnn":
        with suppress(Exception):
            library.run("relu", [np.zeros(1, np.float32)], {})


def _give_up_our_name() -> None:
    """The library may have its own package named `farm`. All that the host needs of ours is loaded."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "farm"]:
        del sys.modules[name]


def serve(channel: socket.socket) -> None:
    stream = channel.makefile("rb")
    request: LoadRequest = wire.receive(stream)[0]
    # Unlike a cap on address space, this leaves room for what device drivers map and never touch.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (request["memory"], request["memory"]))
    os.environ.update(request["environment"])
    if request["start_in"]:
        os.chdir(request["start_in"])
    loaded_code = LoadedCode()
    if not request["module"].startswith("farm."):
        _give_up_our_name()
    try:
        library = load(request["module"], request["folder"], request["paths"])
        server = Server(library, request["folder"], loaded_code)
        server.configure(request["options"])
        _warm_up(server.library)
        loaded = wire.message(
            LoadReply(loaded=loaded_code.news(), offers=server.offers, declarations=server.declarations())
        )
    except Exception as error:
        channel.sendall(b"".join(wire.message(LoadReply(error=describe(error, request["folder"])))))
        return
    gc.freeze()
    channel.sendall(b"".join(loaded))
    while True:
        for answer in server.answers(*wire.receive(stream)):
            channel.sendall(b"".join(answer))


def main(descriptor: int, parent: int) -> None:
    die_with(parent)
    keep_freed_memory()
    faulthandler.enable()
    os.set_inheritable(descriptor, False)
    with suppress(EOFError, ConnectionError):
        serve(socket.socket(fileno=descriptor))
