"""What a library's `last_report()` or `profile()` says about a call, once its form has been checked."""

import reprlib
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

REPORT_FORM = (
    "last_report() must return a dict of JSON values. Each key is optional: `hazards`, a list of dicts with"
    " `kind`, `message` and `lines` (a list of texts); `remarks`, a list of texts; `cycles`, `time_us`,"
    " `wall_us` and `peak_bytes`, numbers; `pipes`, a dict of numbers"
)

_Amount = Annotated[int, Field(ge=0, lt=2**63)] | Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Record(BaseModel):
    # A library may report more than the farm reads.
    model_config = ConfigDict(strict=True, frozen=True, extra="allow")

    def to_json(self) -> dict[str, JsonValue]:
        """The entries that the library gave."""
        return self.model_dump(exclude_unset=True)


class Hazard(_Record):
    kind: str = "hazard"
    message: str = ""
    # Each is `file:line`.
    lines: list[Annotated[str, Field(strict=False, coerce_numbers_to_str=True)]] = Field(default_factory=list)


class TraceEvent(_Record):
    """One instruction on one pipe. Times are in cycles."""

    core: str
    pipe: str
    instruction: str
    line: str | None = None
    start: _Amount
    cycles: _Amount


class NodeCost(_Record):
    """One kernel of a graph. `members` are the nodes that were fused into it."""

    name: str
    op: str
    time_us: float
    members: list[str] = Field(default_factory=list)


class SkippedMatch(_Record):
    node: str
    why: str


class PassReport(_Record):
    """The groups of nodes that a graph pass rewrote, and the matches that it left."""

    applied: list[list[str]] = Field(default_factory=list)
    skipped: list[SkippedMatch] = Field(default_factory=list)


class Report(_Record):
    hazards: list[Hazard] = Field(default_factory=list)
    # What the user should know, although it fails nothing.
    remarks: list[str] = Field(default_factory=list)
    cycles: _Amount | None = None
    time_us: _Amount | None = None
    # By the clock, without transfers to and from a device. It replaces the time that the farm measured.
    wall_us: _Amount | None = None
    peak_bytes: _Amount | None = None
    # Cycles by pipe.
    pipes: dict[str, _Amount] = Field(default_factory=dict)
    stalls: dict[str, _Amount] = Field(default_factory=dict)
    trace: list[TraceEvent] | None = None
    nodes: list[NodeCost] = Field(default_factory=list)
    passes: dict[str, PassReport] = Field(default_factory=dict)
    # For seeded faults: the file and first line of each function that the call entered.
    entered: list[Annotated[tuple[str, int], Field(strict=False)]] = Field(default_factory=list)

    def count(self, name: str) -> float:
        """One of the further counts that a library may give, such as `bytes_read`. Zero if it is absent."""
        value = (self.model_extra or {}).get(name)
        return value if isinstance(value, int | float) else 0


NO_REPORT = Report()


class ReportError(ValueError):
    """A report does not have the form that the adapter protocol asks for."""


def read_report(given: object) -> Report:
    if given == {}:
        return NO_REPORT
    if not isinstance(given, dict):
        raise ReportError(f"the report must be a dict, not {reprlib.repr(given)}")
    if "hazards" not in given:
        # Other keys are allowed, so a slip in this one would drop its hazards in silence.
        for key in (key for key in given if key.lower() in ("hazard", "hazards") and given[key]):
            raise ReportError(f"the report has `{key}`: did you mean `hazards`?")
    try:
        return Report.model_validate({key: value for key, value in given.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise ReportError(
            f"the report has a wrong `{_place(given, first['loc'])}`: {reprlib.repr(first['input'])}"
        ) from None


def _place(given: object, steps: tuple[int | str, ...]) -> str:
    """As Python would index it. pydantic's steps go on into the member of a union that it tried."""
    place = ""
    for step in steps:
        if isinstance(given, dict):
            place, given = f"{place}.{step}", given.get(step)
        elif isinstance(given, list) and isinstance(step, int) and step < len(given):
            place, given = f"{place}[{step}]", given[step]
    return place.removeprefix(".")
