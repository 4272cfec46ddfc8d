"""The errors that this package raises, and the wording of "did you mean"."""

from collections.abc import Iterable
from difflib import get_close_matches
from unicodedata import normalize


class SuiteError(ValueError):
    """Something that a user wrote is wrong. The message is complete: show it as it is."""

    def __init__(self, problem: str, file: str = "", line: int | None = None) -> None:
        place = ":".join(str(part) for part in (file, line) if part)
        super().__init__(f"{place}: {problem}" if place else problem)
        self.problem, self.file, self.line = problem, file, line


class NoSuiteError(SuiteError):
    """The file is something else than a suite. In a folder it is ignored."""


class InvalidCallError(ValueError):
    """The operator's definition does not allow this call, so a library must refuse it."""


class NotCoveredError(Exception):
    """The call may be legal, but the farm has no reference for it."""


def require(condition: object, problem: str) -> None:
    """State, in a spec, something that every legal call satisfies."""
    if not condition:
        raise InvalidCallError(problem)


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """Say that `name` is no valid `kind`, and name the nearest one that is."""
    names, text = sorted(valid), str(name)[:80]
    if not names:
        return f"unknown {kind} {text!r}: none is allowed here"
    typed = normalize("NFKC", text).lower()
    listing = f" Valid: {', '.join(names)}." if len(names) <= 16 else ""
    if near := get_close_matches(typed, names, n=1):
        return f"unknown {kind} {text!r}: did you mean {near[0]!r}?{listing}"
    [nearest] = get_close_matches(typed, names, n=1, cutoff=0)
    return f"unknown {kind} {text!r}.{listing or f' None is like it; the nearest is {nearest!r}.'}"
