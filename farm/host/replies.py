"""What came of one call to a host."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from cases.statuses import Status
from farm.host import wire
from farm.host.messages import CallReply
from farm.host.report import NO_REPORT, REPORT_FORM, Report, ReportError, read_report


@dataclass(slots=True)
class HostReply:
    outputs: list[wire.Array] | None = None
    # Why there are no outputs: unsupported, error, crash or timeout.
    failure: Status | None = None
    # The exception's type, or how the process ended.
    cause: str = ""
    message: str = ""
    lines: Sequence[str] = ()
    # As in ErrorHeader.
    doubt: str = ""
    # By an input's position, how many of its elements the library wrote.
    changed_inputs: dict[int, int] = field(default_factory=dict)
    # By a given output's position, how many elements the library wrote between or beside its own.
    overrun_outputs: dict[int, int] = field(default_factory=dict)
    report: Report = field(default_factory=lambda: NO_REPORT)
    # In the call itself; and in all that the host did for it, such as preparing.
    seconds: float = 0.0
    busy_seconds: float = 0.0
    # No earlier call can have had a part in it.
    first_in_process: bool = False
    # It took longer than the time limit, as a process's first call may.
    had_extra_time: bool = False
    # A timeout under a shortened limit.
    hurried: bool = False

    @property
    def lost(self) -> bool:
        """Whether the call cost the host its process."""
        return self.failure in (Status.CRASH, Status.TIMEOUT)

    @property
    def malformed_report(self) -> bool:
        return self.cause == ReportError.__name__

    @property
    def refused(self) -> bool:
        """Whether the library itself raised an error. A malformed answer is still an answer."""
        ours = (ReportError.__name__, wire.ProtocolError.__name__)
        return self.failure is Status.ERROR and self.cause not in ours

    @classmethod
    def from_message(cls, header: CallReply, body: bytearray) -> Self:
        try:
            reply = cls(report=_report_in(header), busy_seconds=header["busy_ns"] / 1e9)
        except ReportError as problem:
            return cls._with_malformed_report(header, problem)
        error = header.get("error")
        if error and not ("outputs" in header and reply.report.hazards):
            reply.failure = Status.UNSUPPORTED if error["unsupported"] else Status.ERROR
            reply.cause, reply.message, reply.lines = error["type"], error["message"], error["lines"]
            reply.doubt = error["doubt"]
        elif "outputs" in header:
            reply.outputs = [wire.array_over(body, one, one["at"][0]) for one in header["outputs"]]
            reply.changed_inputs = dict(header.get("changed_inputs", ()))
            reply.seconds = header["call_ns"] / 1e9
            reply.overrun_outputs = dict(header.get("overrun_outputs", ()))
            if reply.report.wall_us is not None:
                reply.seconds = reply.report.wall_us / 1e6
        return reply

    @classmethod
    def _with_malformed_report(cls, header: CallReply, problem: ReportError) -> Self:
        message = f"{problem}. {REPORT_FORM}"
        if error := header.get("error"):
            message += f". The call itself raised {error['type']}: {error['message']}"
        lines = header["report_error"]["lines"] if "report_error" in header else ()
        return cls(failure=Status.ERROR, cause=ReportError.__name__, message=message, lines=lines)


def _report_in(header: CallReply) -> Report:
    if error := header.get("report_error"):
        raise ReportError(error["message"])
    # After a call that raised, a library may have nothing to report. That can hide no wrong result.
    if "report" not in header or (header["report"] is None and "error" in header):
        return NO_REPORT
    return read_report(header["report"])
