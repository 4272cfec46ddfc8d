"""Both versions are judged by the newer one's declarations, so a looser one could hide a regression."""

from collections.abc import Iterator, Sequence

from farm.project.declarations import Declarations
from farm.wording import some_names

# What each precision allows, in order: TF32 and HF32 keep as many bits as each other.
_LOOSENESS = {"float32": 0, "tf32": 1, "hf32": 1, "float16": 2, "bfloat16": 3}
_NAMES_SHOWN = 20


def _dropped(before: Sequence[str] | None, now: Sequence[str] | None, kind: str) -> Iterator[str]:
    if now is not None and before is None:
        yield f"the scope's {kind} are now only {some_names(now, _NAMES_SHOWN) or 'none'}"
    elif dropped := [name for name in before or () if now is not None and name not in now]:
        yield f"the scope no longer claims {some_names(dropped, _NAMES_SHOWN)}"


def _new_departures(before: Declarations, now: Declarations) -> Iterator[str]:
    for line in now.departures:
        alike = [old.ops for old in before.departures if old.statement == line.statement]
        if None in alike or not line.statement:
            continue
        had = {op for ops in alike for op in ops or ()}
        # An operator that the baseline did not claim has lost nothing.
        added = line.ops and [op for op in line.ops if op not in had and before.claims(op)]
        if added is None or added:
            yield f"a new departure for {line.describe(added)}"


def _loosened(before: Declarations, now: Declarations) -> Iterator[str]:
    yield from _dropped(before.ops, now.ops, "operators")
    yield from _dropped(before.dtypes, now.dtypes, "dtypes")
    yield from _new_departures(before, now)
    old, new = before.numerics, now.numerics
    if _LOOSENESS[new.precision] > _LOOSENESS[old.precision]:
        yield f"precision went from {old.precision} to {new.precision}"
    if new.flushes_subnormals and not old.flushes_subnormals:
        yield "subnormal results may now be flushed to zero"
    if old.deterministic and not new.deterministic:
        yield "the library no longer declares itself deterministic"


def loosening_notes(before: Declarations, now: Declarations) -> list[str]:
    """One for each way in which the newer declarations ask less of the library."""
    return [f"Less is checked than the baseline declared: {change}." for change in _loosened(before, now)]
