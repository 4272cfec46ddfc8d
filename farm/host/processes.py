"""The farm's handle on a host's processes: the loader, and the caller that makes the calls.

The loader imports the library. Where that is safe it is never called itself, and forks a clean caller in a
few milliseconds whenever one is needed. Otherwise the loader becomes the caller, and ends with it.
"""

import os
import select
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import farm
from farm.host import wire
from farm.host.channel import Channel, socket_pair
from farm.host.messages import CallerEnded, CallerStarted, LoadReply, LoadRequest
from farm.host.output import OutputTail
from farm.libraries.git import without_repository
from farm.secrets import environment_without_secrets

LOAD_SECONDS = 300.0
# For a process that has hung up.
EXIT_SECONDS = 2.0

_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")

# A foreign environment lacks `farm`, and must not see the packages that lie beside it.
_BOOTSTRAP = """
import importlib.util, sys
spec = importlib.util.spec_from_file_location("farm", sys.argv[1])
sys.modules["farm"] = importlib.util.module_from_spec(spec)
from farm.host.child import main
main(int(sys.argv[2]), int(sys.argv[3]))
"""


class Processes:
    """Its methods raise EOFError and TimeoutError as a Channel's do."""

    def __init__(self, python: Path, request: LoadRequest) -> None:
        ours, theirs = socket_pair()
        from_library, to_farm = os.pipe()
        self.output = OutputTail(from_library)
        threads = dict.fromkeys(_THREAD_COUNTS, str(request["options"].get("threads", 1)))
        with theirs, os.fdopen(to_farm, "wb") as output:
            self._loader = subprocess.Popen(
                [python, "-P", "-c", _BOOTSTRAP, farm.__file__, str(theirs.fileno()), str(os.getpid())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=without_repository(environment_without_secrets()) | threads,
                start_new_session=True,
            )
        self._control = Channel(ours, self._loader.pid, lambda: self._loader.poll() is not None)
        self.loaded: LoadReply | None = None
        self.caller: Channel | None = None
        with suppress(EOFError):  # Waiting for the reply finds that out again.
            self._control.send(wire.message(request), LOAD_SECONDS)

    def receive_load_reply(self) -> LoadReply:
        reply: LoadReply = self._control.receive(LOAD_SECONDS)[0]
        self.loaded = reply
        return reply

    @property
    def forks(self) -> bool:
        return bool(self.loaded and self.loaded.get("forks"))

    def start_caller(self) -> Channel:
        ours, theirs = socket_pair()
        self.caller = Channel(ours, self._loader.pid, self._caller_has_ended)
        with theirs, suppress(ConnectionError):
            socket.send_fds(self._control.socket, [b"."], [theirs.fileno()])
        started: CallerStarted = self.caller.receive(LOAD_SECONDS)[0]
        self.caller.pid = started["pid"]
        return self.caller

    def _caller_has_ended(self) -> bool:
        """The loader then says so, or has ended too."""
        waiting = select.poll()
        waiting.register(self._control.socket, select.POLLIN)
        return bool(waiting.poll(0)) or self._loader.poll() is not None

    def end_caller(self, wait_seconds: float = 0) -> str:
        """Kills the caller and all that it started, unless it ends within the time. Says how it ended."""
        caller, self.caller = self.caller, None
        is_forked = caller is not None and caller.pid != self._loader.pid
        exit_code = self._exit_code(is_forked, wait_seconds) if wait_seconds else None
        _kill_group(caller.pid if caller else self._loader.pid)
        if exit_code is None:
            self._exit_code(is_forked, LOAD_SECONDS)
        if caller:
            caller.socket.close()
        return _described(exit_code)

    def _exit_code(self, is_forked: bool, seconds: float) -> int | None:
        with suppress(TimeoutError, subprocess.TimeoutExpired):
            if is_forked:
                with suppress(EOFError):  # The loader was killed, and its caller with it.
                    ended: CallerEnded = self._control.receive(seconds)[0]
                    return ended["exit_code"]
            return self._loader.wait(seconds)
        return None

    @property
    def can_start_caller(self) -> bool:
        return self._loader.poll() is None

    def stop(self) -> None:
        if self.caller:
            self.end_caller()
        _kill_group(self._loader.pid)
        self._loader.wait()
        self._control.socket.close()


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _described(exit_code: int | None) -> str:
    if exit_code is None:
        return "a closed connection"
    return (
        signal.Signals(-exit_code).name if -exit_code in set(signal.Signals) else f"exit status {exit_code}"
    )
