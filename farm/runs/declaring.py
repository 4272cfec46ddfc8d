"""Finds what a version declares, and says in a run's notes what that changed."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence

import cases
from farm.errors import LoadError, UsageError
from farm.host.host import Host
from farm.libraries.snapshot import Snapshot
from farm.project.declarations import Declarations
from farm.project.scope import Departure
from farm.wording import several

# These adapters derive declarations from their library, which must be loaded for that.
_DERIVING = ("farm.adapters.array_api",)
_NAMES_SHOWN = 8
# What each precision allows, in order: TF32 and HF32 keep as many bits as each other.
_LOOSENESS = {"float32": 0, "tf32": 1, "hf32": 1, "float16": 2, "bfloat16": 3}


def declarations_of(snapshot: Snapshot, new_host: Callable[[], Host]) -> Declarations:
    """The snapshot needs no files. The user's own specs must be registered."""
    if snapshot.module.partition(":")[0] not in _DERIVING:
        return Declarations.of(snapshot.project, {})
    with new_host() as host:
        return Declarations.of(snapshot.project, host.declarations())


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def _as_toml(table: dict[str, object]) -> str:
    return ", ".join(f"{key} = {json.dumps(value)}" for key, value in table.items())


def _described(line: Departure, ops: Sequence[str] | None) -> str:
    why = f" ({line.why})" if line.why else ""
    return f"{'every operator' if ops is None else _some(ops)}: {_as_toml(line.statement)}{why}"


def applied_notes(declared: Declarations, ops: Collection[str], emptied: Sequence[str]) -> Iterator[str]:
    """The declarations that bear on a run of these operators, and left `emptied` without a case."""
    if declared.ops is not None or declared.dtypes is not None:
        specs = cases.specs().values()
        claimed = "every operator" if declared.ops is None else several(len(declared.ops), "operator")
        tested = [name for name in declared.dtypes or () if any(name in one.dtypes for one in specs)]
        yield f"The library claims {claimed}{f' in {_some(tested)}' if tested else ''}."
    for line in declared.written.departures:
        if applied := [op for op in line.ops or ops if op in ops]:
            yield f"Declared departure, applied to {_described(line, line.ops and applied)}."
    if reasons := sorted({line.why for line in declared.derived.departures if line.why}):
        yield f"Calls and result dtypes follow {' and '.join(reasons)}."
    if emptied:
        yield f"Not tested, because the library takes none of the calls asked for: {_some(emptied)}."
    if numerics := declared.numerics.declared:
        yield f"Declared numerics, applied to every case: {_as_toml(numerics)}."


def _dropped(before: Sequence[str] | None, now: Sequence[str] | None, kind: str) -> Iterator[str]:
    if now is not None and before is None:
        yield f"the scope's {kind} are now only {_some(now) or 'none'}"
    elif dropped := [name for name in before or () if now is not None and name not in now]:
        yield f"the scope no longer claims {_some(dropped)}"


def _new_departures(before: Declarations, now: Declarations) -> Iterator[str]:
    for line in now.departures:
        alike = [old.ops for old in before.departures if old.statement == line.statement]
        if None in alike or not line.statement:
            continue
        had = {op for ops in alike for op in ops or ()}
        # An operator that the baseline did not claim has lost nothing.
        added = line.ops and [op for op in line.ops if op not in had and before.claims(op)]
        if added is None or added:
            yield f"a new departure for {_described(line, added)}"


def loosened(before: Declarations, now: Declarations) -> Iterator[str]:
    """Each way in which the newer declarations ask less of the library."""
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


def baseline_notes(of_baseline: Callable[[], Declarations], now: Declarations) -> list[str]:
    """Both sides are judged by the newer declarations, so a looser one could hide a regression."""
    try:
        changes = list(loosened(of_baseline(), now))
    except (UsageError, LoadError) as error:
        return [f"The baseline's declarations could not be compared with these: {error}"]
    return [f"Less is checked than the baseline declared: {change}." for change in changes]
