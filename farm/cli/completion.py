"""What the shell offers for an option's value. Where nothing is offered, it completes file names."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from glob import escape, glob

from farm.errors import StoreError, UsageError

RUNS_OFFERED = 50


def _last_of_list(incomplete: str, names: Iterable[str]) -> list[str]:
    earlier, comma, _ = incomplete.rpartition(",")
    return [f"{earlier}{comma}{name}" for name in sorted(names)]


def _unless_a_file(incomplete: str, names: Iterable[str]) -> list[str]:
    return [] if glob(f"{escape(incomplete)}*") else list(names)  # noqa: PTH207


def operators(incomplete: str) -> list[str]:
    import cases

    return _last_of_list(incomplete, {*cases.specs(), *(spec.family for spec in cases.specs().values())})


def dtypes(incomplete: str) -> list[str]:
    from cases.dtypes import NUMPY

    return _last_of_list(incomplete, NUMPY)


def modes(incomplete: str) -> list[str]:
    from cases.cells.cell import MODES

    return _last_of_list(incomplete, MODES)


def rules() -> list[str]:
    import cases

    return list(cases.RULE_NAMES)


def chips(incomplete: str) -> list[str]:
    from farm.chips import bundled_chips

    return _unless_a_file(incomplete, bundled_chips()) if incomplete else list(bundled_chips())


def libraries(incomplete: str) -> list[str]:
    from farm.libraries.built_in import BUILT_IN_ADAPTERS, OPSNN

    return _unless_a_file(incomplete, [OPSNN, *BUILT_IN_ADAPTERS])


def suites(incomplete: str) -> list[str]:
    import cases

    return _unless_a_file(incomplete, cases.bundled_suites())


@contextmanager
def _quietly() -> Iterator[None]:
    """A message would land in the line that is being typed. The command itself will say what is wrong."""
    from sqlalchemy.exc import ProgrammingError  # PostgreSQL's word for a store without tables

    with suppress(StoreError, UsageError, ProgrammingError):
        yield


# These two do not `open` the store: a Tab must not migrate a database that others use.
def runs() -> Iterator[str]:
    from farm.store.database import Store
    from farm.store.runs import newest

    with _quietly():
        yield from (str(run.id) for run, _ in newest(Store(), RUNS_OFFERED))


def findings() -> Iterator[str]:
    from farm.store.database import Store
    from farm.store.findings import ids

    with _quietly():
        yield from ids(Store())
