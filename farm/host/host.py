"""The farm's side of a host: sends calls in batches, and starts a new process when one is lost."""

from collections.abc import Sequence
from typing import Protocol, Self

from cases.statuses import Status
from farm.errors import LoadError
from farm.host import wire
from farm.host.calls import HostCall, Request, batch_of
from farm.host.channel import Channel
from farm.host.messages import JsonObject, LoadReply, LoadRequest
from farm.host.replies import HostReply
from farm.libraries.installing import Installation
from farm.settings import Settings

DEFAULT_TIMEOUT = 20.0
LOAD_SECONDS = 300.0
SECONDS_PER_MILLION_ELEMENTS = 5.0
# Once an operator has hung, its later cases wait only this many times the slowest answer seen.
PATIENCE_AFTER_A_HANG = 20
SHORTEST_TIMEOUT = 1.0
# What an operator or the kernel's memory killer sends: probably not the library's doing.
OUTSIDE_SIGNALS = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT")


class Runner(Protocol):
    def run(self, calls: Sequence[HostCall]) -> list[HostReply]: ...


class Host:
    def __init__(
        self,
        installation: Installation,
        options: JsonObject,
        settings: Settings,
        timeout: float | None = None,
    ) -> None:
        self.installation = installation
        self.options = options
        self.memory = int(settings.memory_gb * 2**30)
        self.timeout = timeout or DEFAULT_TIMEOUT
        self._channel: Channel | None = None
        self._offers: list[str] | None = None
        self._declarations: JsonObject = {}
        self._hung: set[str] = set()
        self._slowest = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> Channel:
        """Begins loading without waiting for it, so that the caller can do its own work meanwhile."""
        if self._channel is None:
            folder = self.installation.folder
            self._channel, self._offers = Channel(self.installation.python), None
            hello: LoadRequest = {
                "module": self.installation.module,
                "folder": str(folder) if folder else None,
                "paths": list(map(str, self.installation.paths)),
                "environment": dict(self.installation.environment),
                "start_in": str(self.installation.start_in) if self.installation.start_in else None,
                "options": self.options,
                "memory": self.memory,
            }
            self._channel.send(wire.message(hello), LOAD_SECONDS)
        return self._channel

    def stop(self) -> None:
        if self._channel is not None:
            self._channel.stop()
            self._channel = None

    def offers(self, function: str) -> bool:
        """Whether the library has this optional function of the adapter protocol."""
        self.wait_until_loaded()
        return function in (self._offers or ())

    def declarations(self) -> JsonObject:
        """What the adapter's optional function of that name returned."""
        self.wait_until_loaded()
        return self._declarations

    def wait_until_loaded(self, *, retry: bool = True) -> Channel:
        try:
            channel = self.start()
            if self._offers is not None:
                return channel
            reply: LoadReply = channel.receive(LOAD_SECONDS)[0]
            if "offers" in reply:
                self._note_loaded(reply["loaded"])
                self._offers, self._declarations = reply["offers"], reply["declarations"]
                return channel
            error = reply["error"]
            why = f"{error['type']}: {error['message']}" + "".join(f" ({at})" for at in error["lines"][-1:])
            if error["type"] == ModuleNotFoundError.__name__:
                why += f". Install it for {self.installation.python}"
        except TimeoutError:
            why = f"no answer in {LOAD_SECONDS:.0f} s"
        except EOFError:
            assert self._channel is not None
            how, last_words = self._channel.ending()
            if retry and how in OUTSIDE_SIGNALS:
                self.stop()
                return self.wait_until_loaded(retry=False)
            why = f"its process ended with {how}. {last_words}"
        self.stop()
        raise LoadError(f"{self.installation.title} does not load: {why}")

    def run(self, calls: Sequence[HostCall]) -> list[HostReply]:
        """One answer for each call, whatever the library does."""
        answers: dict[int, HostReply] = {}
        requests: dict[int, Request] = {}
        for index, call in enumerate(calls):
            try:
                requests[index] = call.request(self.installation.module, self.options)
            except NotImplementedError as error:
                answers[index] = HostReply(failure=Status.UNSUPPORTED, message=str(error))
        retried = None
        while requests:
            channel = self.wait_until_loaded()
            index = next(iter(requests))
            try:
                channel.send(batch_of(requests.values()), LOAD_SECONDS)
                for index in list(requests):
                    reply, body = channel.receive(self._limit(calls[index]))
                    self._note_loaded(reply.get("loaded", ()))
                    answer = answers[index] = HostReply.from_message(reply, body)
                    self._slowest = max(self._slowest, answer.busy_seconds)
                    del requests[index]
                continue
            except TimeoutError:
                answers[index] = self._timed_out(calls[index])
            except EOFError:
                how, last_words = channel.ending()
                message = f"the process ended with {how}" + (f"\n{last_words}" if last_words else "")
                answers[index] = HostReply(failure=Status.CRASH, cause=how, message=message)
            self.stop()
            if answers[index].cause in OUTSIDE_SIGNALS and retried != index:
                retried = index
            else:
                del requests[index]
        return [answers[index] for index in range(len(calls))]

    def _note_loaded(self, loaded: Sequence[Sequence[str]]) -> None:
        if loaded and self.installation.on_loaded:
            try:
                self.installation.on_loaded([(name, file) for name, file in loaded])
            except BaseException:
                self.stop()
                raise

    def _limit(self, call: HostCall) -> float:
        limit = self.timeout
        if call.op in self._hung:
            limit = min(limit, max(SHORTEST_TIMEOUT, PATIENCE_AFTER_A_HANG * self._slowest))
        return limit + call.cost * SECONDS_PER_MILLION_ELEMENTS / 1e6

    def _timed_out(self, call: HostCall) -> HostReply:
        self._hung.add(call.op)
        return HostReply(failure=Status.TIMEOUT, cause="timeout", message="no answer within the time limit")
