"""What a library prints. Only the end is kept, and in memory, so that no amount of it can fill a disk."""

import os
import select
import threading
from contextlib import suppress

KEPT_BYTES = 1500
# More than a pipe holds.
_READ_BYTES = 1 << 20


class OutputTail:
    """Reads a pipe until all who write to it are gone, and then closes it."""

    def __init__(self, pipe: int) -> None:
        os.set_blocking(pipe, False)
        self._pipe, self._open, self._tail = pipe, True, b""
        self._lock = threading.Lock()
        threading.Thread(target=self._follow, daemon=True).start()

    def _follow(self) -> None:
        waiting = select.poll()
        waiting.register(self._pipe, select.POLLIN)
        while self._open:
            waiting.poll()
            self._read()
        os.close(self._pipe)

    def _read(self) -> None:
        with self._lock, suppress(BlockingIOError):
            if self._open:
                printed = os.read(self._pipe, _READ_BYTES)
                self._open, self._tail = bool(printed), (self._tail + printed)[-KEPT_BYTES:]

    def forget(self) -> None:
        self._tail = b""

    def text(self) -> str:
        self._read()
        return self._tail.decode(errors="replace").strip()
