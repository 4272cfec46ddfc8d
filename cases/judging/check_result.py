"""The result of one check of one case, with enough detail to tell whether another version failed alike."""

import math
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from cases.statuses import FAILING, Status


class Check(StrEnum):
    """In the order in which they name a case that fails several."""

    HAZARDS = "hazards"
    CALL = "call"
    INPUTS = "inputs"
    FORM = "form"
    VALUES = "values"
    LATER_CALLS = "later calls"


class CheckResult(NamedTuple):
    check: Check
    status: Status
    # A short name for how it failed, which the cases of one fault share.
    symptom: str = ""
    message: str = ""
    # Which input or output it is about.
    position: int | None = None
    # The worst error divided by its bound.
    error_ratio: float = math.nan
    lines: tuple[str, ...] = ()
    # In which ways it failed: an exception's words, the dtype that came back, the kinds of wrong value.
    ways: tuple[str, ...] = ()
    # Of wrong elements, or of places with this hazard. 0 if it was not counted.
    occurrences: int = 0
    # The largest finite error of a wrong element, or the bytes that a call leaks.
    largest_error: float = 0.0
    # A bit for each 64th of the output: those with a wrong element, and those where it is more than rounding.
    regions: int = 0
    gross_regions: int = 0
    # The same call gave other values when it was repeated.
    unsteady: bool = False

    @property
    def failed(self) -> bool:
        return self.status in FAILING

    def to_json(self) -> dict[str, Any]:
        defaults = self._field_defaults
        return {name: value for name, value in self._asdict().items() if value != defaults.get(name, ...)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "CheckResult":
        typed = {"check": Check(data["check"]), "status": Status(data["status"])}
        return cls(**{**data, **typed, **{name: tuple(data.get(name, ())) for name in ("lines", "ways")}})


ACCEPTED = CheckResult(Check.CALL, Status.WRONG, "accepted", "an invalid call was accepted")


def worst_of(results: Iterable[CheckResult]) -> CheckResult:
    """The one that names the case: its first failed check, and of several outputs the worst."""

    def rank(one: CheckResult) -> tuple[int, int, float]:
        if one.failed:
            return 2 + len(Check) - list(Check).index(one.check), FAILING.index(one.status), one.error_ratio
        return one.status != Status.PASS, one.check == Check.VALUES, one.error_ratio

    return max(results, key=rank)
