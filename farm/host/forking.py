"""In the loader: gives the farm a clean copy of the loaded library whenever it asks for one."""

import os
import re
import socket
import stat
import sys
from contextlib import suppress
from pathlib import Path

from farm.host import wire
from farm.host.lifetime import die_with
from farm.host.messages import CallerEnded

_SHARED_AND_WRITABLE = re.compile(rb"^\S+ rw.s ", re.MULTILINE)


def can_fork(control: socket.socket) -> bool:
    """A copy would lack the library's threads, and would share its devices, pipes and shared memory."""
    if sys.platform != "linux":
        return False
    own = Path("/proc/self")
    descriptors = {int(path.name) for path in (own / "fd").iterdir()} - {0, 1, 2, control.fileno()}
    return (
        len(list((own / "task").iterdir())) == 1
        and all(map(_is_plain_file, descriptors))
        and not _SHARED_AND_WRITABLE.search((own / "maps").read_bytes())
    )


def _is_plain_file(descriptor: int) -> bool:
    with suppress(OSError):  # The one that listed the others is closed by now.
        return stat.S_ISREG(os.fstat(descriptor).st_mode)
    return True


def become_caller(control: socket.socket, *, forks: bool) -> socket.socket:
    """Returns the socket on which calls will come. With `forks` it returns only in copies, one at a time."""
    loader = os.getpid()
    while True:
        if not (descriptors := socket.recv_fds(control, 1, 1)[1]):
            raise EOFError
        channel = socket.socket(fileno=descriptors[0])
        channel.set_inheritable(False)
        if not forks:
            return channel
        if not (caller := os.fork()):
            die_with(loader)
            os.setsid()  # So that what it starts can be killed with it.
            control.close()
            return channel
        channel.close()
        exit_code = os.waitstatus_to_exitcode(os.waitpid(caller, 0)[1])
        control.sendall(b"".join(wire.message(CallerEnded(exit_code=exit_code))))
