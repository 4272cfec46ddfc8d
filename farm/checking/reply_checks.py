"""The checks that need no reference: the call itself, the hazards, and the inputs."""

import re
from collections.abc import Iterator, Sequence

from cases.judging.check_result import ACCEPTED, Check, CheckResult
from cases.statuses import Status
from farm.host.replies import HostReply
from farm.host.report import Hazard
from farm.results.symptoms import BAD_MEMORY, OVERRUN
from farm.secrets import redact
from farm.wording import several

# What differs between cases or runs in one fault's message: shapes, quoted names, any word with a digit.
_PARTICULARS = re.compile(r"[\[(][^\])]*[\])]|'[^']*'|\b\w*\d\w*|\b(bool|True|False|None)\b")
# Of those, what tells one fault from another: an error code, such as 507015 or EZ1001, and a quoted name.
_IDENTIFYING = re.compile(
    r"(?i:error|code|status|errno|ret|result)\W{1,3}(?:is )?(\d+)\b(?![.-]\d)"
    r"|\b(E[A-Z\d]\d{4})\b|'([A-Za-z_]+)'"
)
# A symptom groups many cases, so it keeps fewer words than a comparison of one case with itself does.
SYMPTOM_WORDS, COMPARED_WORDS = 6, 30


def gist(message: str, words: int = SYMPTOM_WORDS) -> str:
    """The first words of a message that every case of one fault shares."""
    return " ".join(re.findall(r"\w+", _PARTICULARS.sub(" ", redact(message)))[:words])


def _way(exception: str, message: str) -> str:
    """What must stay the same, on one case, for a failure to be the same one."""
    identifying = sorted({"".join(groups) for groups in _IDENTIFYING.findall(redact(message))})
    return " ".join([f"{exception}:", gist(message, COMPARED_WORDS), *identifying])


def check_reply(reply: HostReply, *, invalid: bool = False) -> list[CheckResult]:
    """Empty if the call went well and its outputs are next. An `invalid` call must be refused."""
    results = list(_check_hazards(reply.report.hazards)) if reply.report.hazards else []
    if reply.failure or invalid:
        results.append(_check_call(reply, invalid=invalid))
    for position, count in reply.changed_inputs.items():
        message = f"the library wrote to input {position}, or just beside it ({several(count, 'element')})"
        results.append(
            CheckResult(Check.INPUTS, Status.WRONG, "input changed", message, position, occurrences=count)
        )
    for position, count in reply.overrun_outputs.items():
        message = f"the library wrote between the elements of output {position}, or just beside it"
        results.append(CheckResult(Check.INPUTS, Status.WRONG, OVERRUN, message, position, occurrences=count))
    return results


def _check_hazards(hazards: Sequence[Hazard]) -> Iterator[CheckResult]:
    by_kind: dict[str, list[Hazard]] = {}
    for hazard in hazards:
        by_kind.setdefault(hazard.kind, []).append(hazard)
    for kind, found in by_kind.items():
        yield CheckResult(
            Check.HAZARDS,
            Status.HAZARD,
            kind,
            redact(found[0].message or kind),
            lines=tuple(found[0].lines),
            ways=tuple(sorted({f"{kind}: {gist(one.message, COMPARED_WORDS)}" for one in found})),
            occurrences=len({tuple(one.lines) for one in found}),
        )


def _check_call(reply: HostReply, *, invalid: bool) -> CheckResult:
    if reply.failure == Status.UNSUPPORTED:
        return CheckResult(
            Check.CALL, reply.failure, message=reply.message or "the library does not implement it"
        )
    if invalid and not (reply.lost or reply.malformed_report):
        return CheckResult(Check.CALL, Status.PASS) if reply.refused else ACCEPTED
    assert reply.failure
    status, symptom, message = reply.failure, reply.cause, redact(reply.message)
    if reply.lost:
        # Which signal a bad access ends in is a matter of luck.
        way = "bad memory" if reply.cause in BAD_MEMORY else reply.cause
    elif hazards := reply.report.hazards:
        # The exception only repeats the hazard.
        status, symptom, way = Status.HAZARD, hazards[0].kind, reply.cause
    else:
        symptom, way = f"{reply.cause}: {gist(message)}", _way(reply.cause, message)
    if not reply.lost:
        message = f"{reply.cause}: {message}"
    return CheckResult(
        Check.CALL, status, symptom, message, lines=tuple(reply.lines), ways=(way,), occurrences=1
    )
