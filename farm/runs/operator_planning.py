"""Opens the Ascend C operators of a run's versions, so that planning can ask what they take."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import takewhile

from farm.ascendc.host import OperatorHost
from farm.ascendc.planning import OperatorPlanner
from farm.hosting import Hosts
from farm.libraries.built_in import ASCENDC_ADAPTER
from farm.runs.request import Selection
from farm.runs.selecting import named_ops
from farm.store import versions
from farm.store.database import Store
from farm.store.run_options import RunOptions
from farm.store.tables import Version


@contextmanager
def operator_planner(
    store: Store, sides: Sequence[Version], selection: Selection, options: RunOptions
) -> Iterator[OperatorPlanner | None]:
    """`sides` is the library, then any baseline. None for a library of another kind."""
    with ExitStack() as stack:
        libraries = []
        for version in takewhile(lambda one: versions.recipe_of(one).module == ASCENDC_ADAPTER, sides):
            host = stack.enter_context(Hosts(store).new(version.id, options))
            assert isinstance(host, OperatorHost)
            host.start()
            libraries.append(host.library)
        yield OperatorPlanner(libraries, named_ops(selection)) if libraries else None
