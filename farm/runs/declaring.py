"""Finds what a version declares, and says in a run's notes what that changed."""

from collections.abc import Callable, Collection, Iterator, Sequence

import cases
from farm.host.host import Host
from farm.libraries.built_in import BUILT_IN_ADAPTERS, OPSNN
from farm.libraries.snapshot import Snapshot
from farm.project.declarations import Declarations
from farm.project.scope import as_toml
from farm.wording import several, some_names

# These adapters derive declarations from their library, which must be loaded for that.
_DERIVING = ("farm.adapters.array_api",)
_NAMES_SHOWN = 12


def declarations_of(snapshot: Snapshot, new_host: Callable[[], Host]) -> Declarations:
    """The snapshot needs no files. The user's own specs must be registered."""
    if snapshot.module.partition(":")[0] not in _DERIVING:
        return Declarations.of(snapshot.project, {})
    with new_host() as host:
        return Declarations.of(snapshot.project, host.declarations())


def takes_extra_attrs(snapshot: Snapshot) -> bool:
    return snapshot.module in (OPSNN, BUILT_IN_ADAPTERS["torch"], BUILT_IN_ADAPTERS["torch:compile"])


def applied_notes(declared: Declarations, ops: Collection[str], emptied: Sequence[str]) -> Iterator[str]:
    """The declarations that bear on a run of these operators, and left `emptied` without a case."""
    if declared.ops is not None or declared.dtypes is not None:
        specs = cases.specs().values()
        claimed = "every operator" if declared.ops is None else several(len(declared.ops), "operator")
        tested = [name for name in declared.dtypes or () if any(name in one.dtypes for one in specs)]
        yield f"The library claims {claimed}{f' in {some_names(tested, _NAMES_SHOWN)}' if tested else ''}."
    for line in declared.written.departures:
        if applied := [op for op in line.ops or ops if op in ops]:
            yield f"Declared departure, applied to {line.describe(line.ops and applied)}."
    if reasons := sorted({line.why for line in declared.derived.departures if line.why}):
        yield f"Calls and result dtypes follow {' and '.join(reasons)}."
    if emptied:
        names = some_names(emptied, _NAMES_SHOWN)
        yield f"Not tested, because the library takes none of the calls asked for: {names}."
    if numerics := declared.numerics.declared:
        yield f"Declared numerics, applied to every case: {as_toml(numerics)}."
