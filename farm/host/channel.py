"""One running host process and the socket that leads to it."""

import io
import os
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import farm
from farm.host import wire
from farm.libraries.git import without_repository
from farm.secrets import environment_without_secrets

# Time is counted in these steps, so a machine that was frozen or asleep is charged only one.
STEP_SECONDS = 0.25
LAST_WORDS_BYTES = 1500

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)

# A foreign environment lacks `farm`, and must not see the packages that lie beside it.
_BOOTSTRAP = """
import importlib.util, sys
spec = importlib.util.spec_from_file_location("farm", sys.argv[1])
sys.modules["farm"] = importlib.util.module_from_spec(spec)
from farm.host.child import main
main(int(sys.argv[2]), int(sys.argv[3]))
"""


class Channel(io.RawIOBase):
    """Sending and receiving raise EOFError once the host is gone, and TimeoutError when it is silent."""

    def __init__(self, python: Path) -> None:
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(STEP_SECONDS)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 22)
        theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 22)
        # Appending lets the file be emptied under a library that never stops printing.
        self.output = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self.patience = 0.0
        with theirs:
            self.process = subprocess.Popen(
                [python, "-P", "-c", _BOOTSTRAP, farm.__file__, str(theirs.fileno()), str(os.getpid())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self.output,
                stderr=self.output,
                env=without_repository(environment_without_secrets()) | ONE_THREAD,
                start_new_session=True,
            )
        self.stream = io.BufferedReader(self, 1 << 16)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._patiently(self.socket.recv_into, buffer)

    def send(self, parts: list[bytes], seconds: float) -> None:
        self.patience = seconds
        self.output.truncate(0)
        rest = memoryview(b"".join(parts))
        while rest:
            rest = rest[self._patiently(self.socket.send, rest) :]

    def receive(self, seconds: float) -> tuple[Any, bytearray]:
        self.patience = seconds
        return wire.receive(self.stream)

    def _patiently(self, transfer: Callable[[Any], int], buffer: Any) -> int:
        starved = None
        while True:
            try:
                return transfer(buffer)
            except ConnectionError:
                raise EOFError from None
            except TimeoutError:
                # A process that the library started may hold the socket open.
                if self.process.poll() is not None:
                    raise EOFError from None
                before, starved = starved, self._seconds_starved()
                self.patience -= STEP_SECONDS - (0 if before is None else min(starved - before, STEP_SECONDS))
                if self.patience <= 0:
                    raise

    def _seconds_starved(self) -> float:
        """How long the host has waited for a core, where Linux tells. A busy machine is not its fault."""
        try:
            return int(Path(f"/proc/{self.process.pid}/schedstat").read_text().split()[1]) / 1e9
        except OSError:
            return 0

    def ending(self) -> tuple[str, str]:
        """How a host that hung up ended, and the last that it printed."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(2)
        code = self.process.returncode
        if code is None:
            how = "a closed connection"
        else:
            how = signal.Signals(-code).name if -code in set(signal.Signals) else f"exit status {code}"
        self.output.seek(max(0, self.output.seek(0, os.SEEK_END) - LAST_WORDS_BYTES))
        return how, self.output.read().decode(errors="replace").strip()

    def stop(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.socket.close()
        self.output.close()
