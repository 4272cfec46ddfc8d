"""The farm's side of a host: sends calls in batches, and starts a new process when one is lost."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from enum import Flag, auto
from functools import partial
from typing import Protocol, Self

from cases.statuses import Status
from farm.errors import LoadError
from farm.host import wire
from farm.host.calls import HostCall, Request, batch_of
from farm.host.channel import Channel
from farm.host.messages import CallReply, JsonObject, LoadReply, LoadRequest, MemoryReply, MemoryRequest
from farm.host.processes import EXIT_SECONDS, LOAD_SECONDS, Processes
from farm.host.replies import HostReply
from farm.host.time_limits import Limit, TimeLimits
from farm.libraries.installing import Installation
from farm.settings import Settings

# What an operator or the kernel's memory killer sends: probably not the library's doing.
OUTSIDE_SIGNALS = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT")
QUICK_RESTART_SECONDS = 0.5
_MISSING_FILE_ERRORS = ("ModuleNotFoundError", "FileNotFoundError", "OSError")
_RUNS_FROM_A_COPY = (
    "The library runs from a copy: if that lacks a file of yours, use a farm.toml in the folder above "
    "all your code, with a `build` for what is compiled"
)


class Runner(Protocol):
    def run(self, calls: Sequence[HostCall]) -> list[HostReply]: ...


class Library(Runner, Protocol):
    def offers(self, function: str) -> bool: ...


class Manner(Flag):
    """How a host makes its calls."""

    PLAIN = 0
    # Once an operator has hung, its calls get a shortened time limit.
    HURRY = auto()
    # Newly allocated memory holds a fixed pattern. This slows the library down.
    FILL_MEMORY = auto()


class Restartable(Runner, Protocol):
    """What it takes to check what a call leaves behind."""

    def restart(self) -> None: ...

    def calling(self, manner: Manner) -> AbstractContextManager[None]: ...

    def grown_bytes(self, negligible: int | None = None) -> int: ...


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
        self.limits = TimeLimits(timeout, settings.first_call_seconds)
        self.manner = Manner.PLAIN
        # Whether a clean process is ready for calls almost at once, as far as has been seen.
        self.restarts_quickly = True
        self._on_overdue: Callable[[HostCall], None] | None = None
        self._processes: Processes | None = None
        # Of the present caller: whether it has been called, and whether it has returned outputs.
        self._is_used = self._is_warm = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> Processes:
        """Begins loading without waiting for it, so that the caller can do its own work meanwhile."""
        if self._processes is None:
            folder = self.installation.folder
            request: LoadRequest = {
                "module": self.installation.module,
                "folder": str(folder) if folder else None,
                "paths": list(map(str, self.installation.paths)),
                "environment": dict(self.installation.environment),
                "start_in": str(self.installation.start_in) if self.installation.start_in else None,
                "options": self.options,
                "memory": self.memory,
            }
            self._processes = Processes(self.installation.python, request)
        return self._processes

    def stop(self) -> None:
        if self._processes is not None:
            self._processes.stop()
        self._processes, self._is_used, self._is_warm = None, False, False

    def restart(self) -> None:
        """The next call will be the first of a clean process."""
        if self._is_used:
            self._end_caller()

    def _end_caller(self, wait_seconds: float = 0) -> str:
        processes = self.start()
        how = processes.end_caller(wait_seconds)
        self._is_used = self._is_warm = False
        if not processes.can_start_caller:
            self.stop()
        return how

    @contextmanager
    def calling(self, manner: Manner) -> Iterator[None]:
        """Adds to the host's manner for a while."""
        before, self.manner = self.manner, self.manner | manner
        try:
            yield
        finally:
            self.manner = before

    @contextmanager
    def telling_of_overdue(self, tell: Callable[[HostCall], None]) -> Iterator[None]:
        """Of a call that has missed the usual time limit, and is waited for only as a process's first."""
        self._on_overdue = tell
        try:
            yield
        finally:
            self._on_overdue = None

    def offers(self, function: str) -> bool:
        """Whether the library has this optional function of the adapter protocol."""
        return function in self._load_reply()["offers"]

    def declarations(self) -> JsonObject:
        """What the adapter's optional function of that name returned."""
        return self._load_reply()["declarations"]

    def _load_reply(self) -> LoadReply:
        self.wait_until_loaded()
        loaded = self.start().loaded
        assert loaded is not None
        return loaded

    def wait_until_loaded(self, *, retry: bool = True) -> Channel:
        """The channel to the process that makes the calls."""
        processes = self.start()
        try:
            if processes.loaded is None:
                self._note_load_reply(processes.receive_load_reply())
            return processes.caller or processes.start_caller()
        except TimeoutError:
            raise self._load_error(f"no answer in {LOAD_SECONDS:.0f} s") from None
        except EOFError:
            how = processes.end_caller(EXIT_SECONDS)
            if retry and how in OUTSIDE_SIGNALS:
                self.stop()
                return self.wait_until_loaded(retry=False)
            raise self._load_error(
                f"its process ended with {how}. {processes.output.text()}".strip()
            ) from None

    def _note_load_reply(self, reply: LoadReply) -> None:
        if error := reply.get("error"):
            why = f"{error['type']}: {error['message']}" + "".join(f" ({at})" for at in error["lines"][-1:])
            if error["type"] == ModuleNotFoundError.__name__:
                why += f". Install it for {self.installation.python}"
            if self.installation.folder and error["type"] in _MISSING_FILE_ERRORS:
                why += f". {_RUNS_FROM_A_COPY}"
            raise self._load_error(why)
        self._note_loaded(reply["loaded"])
        self.restarts_quickly &= reply["forks"]

    def _load_error(self, why: str) -> LoadError:
        self.stop()
        return LoadError(f"{self.installation.title} does not load: {why}")

    def _note_loaded(self, loaded: Sequence[Sequence[str]]) -> None:
        if loaded and self.installation.on_loaded:
            try:
                self.installation.on_loaded([(name, file) for name, file in loaded])
            except BaseException:
                self.stop()
                raise

    def grown_bytes(self, negligible: int | None = None) -> int:
        """How much more memory the process holds than when it started, or when this was last asked."""
        channel = self.wait_until_loaded()
        try:
            request = MemoryRequest(measure_memory=True, negligible=negligible)
            channel.send(wire.message(request), LOAD_SECONDS)
            reply: MemoryReply = channel.receive(LOAD_SECONDS)[0]
        except (EOFError, TimeoutError):
            self._end_caller()
            return 0
        return reply["grown_bytes"]

    def run(self, calls: Sequence[HostCall]) -> list[HostReply]:
        """One reply for each call, whatever the library does."""
        replies: dict[int, HostReply] = {}
        requests: dict[int, Request] = {}
        for index, call in enumerate(calls):
            try:
                requests[index] = call.request(self.options, as_onnx=self.offers("load_onnx"))
            except NotImplementedError as error:
                replies[index] = HostReply(failure=Status.UNSUPPORTED, message=str(error))
        retried = None
        while requests:
            self._send(list(requests.values()))
            for index in list(requests):
                reply = replies[index] = self._receive(calls[index])
                if reply.cause in OUTSIDE_SIGNALS and retried != index:
                    retried = index
                else:
                    del requests[index]
                if reply.lost:
                    break
        for index, reply in replies.items():
            if reply.had_extra_time:
                replies[index] = self._timed_again(calls[index], reply)
        return [replies[index] for index in range(len(calls))]

    def _timed_again(self, call: HostCall, first: HostReply) -> HostReply:
        """A first call may be slow once. If it is as slow when it is repeated, it is a timeout."""
        [again] = self.run([call])
        return again if again.failure == Status.TIMEOUT else first

    def _send(self, requests: list[Request]) -> None:
        channel = self.wait_until_loaded()
        self.start().output.forget()
        # A process that is gone or stuck shows that again when its reply is awaited.
        with suppress(EOFError, TimeoutError):
            channel.send(batch_of(requests, fill_memory=Manner.FILL_MEMORY in self.manner), LOAD_SECONDS)

    def _receive(self, call: HostCall) -> HostReply:
        processes = self.start()
        assert processes.caller
        is_first, self._is_used = not self._is_used, True
        limit = self.limits.of(call, first=not self._is_warm, hurry=bool(self.manner & Manner.HURRY))
        if self._on_overdue and not self._is_warm:
            processes.caller.reminder = (
                limit.seconds - self.limits.overdue(call),
                partial(self._on_overdue, call),
            )
        else:
            processes.caller.reminder = None
        try:
            reply = self._answered(call, *processes.caller.receive(limit.seconds))
        except TimeoutError:
            reply = self._timed_out(call, limit)
        except MemoryError:
            self._end_caller()  # Its answer is still on the way.
            raise
        except EOFError:
            how = self._end_caller(EXIT_SECONDS)
            message = "\n".join(filter(None, [f"the process ended with {how}", processes.output.text()]))
            reply = HostReply(failure=Status.CRASH, cause=how, message=message)
        reply.first_in_process = is_first
        return reply

    def _answered(self, call: HostCall, header: CallReply, body: bytearray) -> HostReply:
        self._note_loaded(header.get("loaded", ()))
        reply = HostReply.from_message(header, body)
        self.limits.note_answer(reply.busy_seconds, first=not self._is_warm)
        if not self._is_warm:
            self._is_warm = reply.outputs is not None
            reply.had_extra_time = self._is_warm and reply.busy_seconds > self.limits.usual(call)
            self.restarts_quickly &= reply.busy_seconds < QUICK_RESTART_SECONDS + call.cost / 1e6
        return reply

    def _timed_out(self, call: HostCall, limit: Limit) -> HostReply:
        self._end_caller()
        self.limits.hung_operators.add(call.op)
        message = "no answer within the time limit"
        return HostReply(failure=Status.TIMEOUT, cause="timeout", message=message, hurried=limit.shortened)
