"""A socket to one of a host's processes, on which the farm never waits for ever."""

import io
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

from farm.host import wire

# Time is counted in these steps, so a machine that was frozen or asleep is charged only one.
STEP_SECONDS = 0.25


def socket_pair() -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair()
    for end in pair:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 22)
    return pair


class Channel(io.RawIOBase):
    """Sending and receiving raise EOFError once the process is gone, and TimeoutError when it is silent."""

    def __init__(self, end: socket.socket, pid: int, has_ended: Callable[[], bool]) -> None:
        self.socket, self.pid, self._has_ended = end, pid, has_ended
        self.socket.settimeout(STEP_SECONDS)
        self._patience = 0.0
        # Called once, when only so many seconds of patience are left.
        self.reminder: tuple[float, Callable[[], None]] | None = None
        self._stream = io.BufferedReader(self, 1 << 16)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._patiently(self.socket.recv_into, buffer)

    def send(self, parts: wire.Parts, seconds: float) -> None:
        self._patience = seconds
        for part in parts:
            rest = memoryview(part)
            while rest:
                rest = rest[self._patiently(self.socket.send, rest) :]

    def receive(self, seconds: float) -> tuple[Any, bytearray]:
        self._patience = seconds
        return wire.receive(self._stream)

    def _patiently(self, transfer: Callable[[Any], int], buffer: Any) -> int:
        starved = None
        while True:
            try:
                return transfer(buffer)
            except ConnectionError:
                raise EOFError from None
            except TimeoutError:
                # A process that the library started may hold the socket open.
                if self._has_ended():
                    raise EOFError from None
                before, starved = starved, self._seconds_starved()
                self._patience -= STEP_SECONDS - (
                    0 if before is None else min(starved - before, STEP_SECONDS)
                )
                if self._patience <= 0:
                    raise
                if self.reminder and self._patience <= self.reminder[0]:
                    (_, remind), self.reminder = self.reminder, None
                    remind()

    def _seconds_starved(self) -> float:
        """How long the process has waited for a core, where Linux tells. A busy machine is not its fault."""
        try:
            return int(Path(f"/proc/{self.pid}/schedstat").read_text().split()[1]) / 1e9
        except OSError:
            return 0
