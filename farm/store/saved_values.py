"""The values of suites' `.npy` and `.bin` files, kept by content. Pruning leaves them."""

from collections.abc import Iterable

from cases import Case
from farm.store.database import Store
from farm.store.versions import add_archive


def keep(store: Store, listed: Iterable[Case]) -> None:
    for saved in {saved for case in listed for saved in case.saved_values()}:
        with store.write() as session:
            add_archive(store, session, saved.name, saved.content)
