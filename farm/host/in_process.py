"""A library loaded into the farm's own process, where a debugger can stop in it."""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from cases.statuses import Status
from farm.errors import LoadError, UsageError
from farm.host import memory, wire
from farm.host.calls import HostCall, batch_of
from farm.host.host import Manner
from farm.host.loading import load
from farm.host.messages import JsonObject
from farm.host.replies import HostReply
from farm.host.server import Server
from farm.libraries.installing import Installation


def _received(parts: wire.Parts) -> tuple[Any, bytearray]:
    return wire.receive(io.BufferedReader(io.BytesIO(b"".join(parts))))


class InProcess:
    def __init__(self, installation: Installation, options: JsonObject) -> None:
        if installation.python != Path(sys.executable):
            raise UsageError(
                f"{installation.title} has an environment of its own, so it cannot run in this process"
            )
        folder = str(installation.folder) if installation.folder else None
        os.environ.update(installation.environment)
        try:
            self.server = Server(
                load(installation.module, folder, list(map(str, installation.paths))), folder
            )
        except Exception as error:
            raise LoadError(f"{installation.title} does not load: {error!r}") from None
        self._growth = memory.Growth()
        self.installation, self.options = installation, options

    def offers(self, function: str) -> bool:
        return function in self.server.offers

    def restart(self) -> None:
        """The debugger's process is the only one that there is."""

    def calling(self, manner: Manner) -> AbstractContextManager[None]:
        return nullcontext()

    def grown_bytes(self, negligible: int | None = None) -> int:
        return self._growth.since_last_asked(negligible)

    def run(self, calls: Sequence[HostCall]) -> list[HostReply]:
        return [self._answer(call) for call in calls]

    def _answer(self, call: HostCall) -> HostReply:
        try:
            batch = batch_of([call.request(self.options, as_onnx=self.offers("load_onnx"))])
        except NotImplementedError as error:
            return HostReply(failure=Status.UNSUPPORTED, message=str(error))
        [answer] = self.server.answers(*_received(batch))
        return HostReply.from_message(*_received(answer))
