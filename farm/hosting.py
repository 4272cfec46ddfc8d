"""Hosts for stored versions, kept alive from one task to the next."""

import json
from functools import partial
from typing import Self

import cases
from farm.ascendc.host import OperatorHost
from farm.host.host import Host
from farm.libraries.built_in import ASCENDC_ADAPTER
from farm.libraries.dependency_watch import DependencyWatch
from farm.libraries.installing import Installation, Recipe, install, install_recipe
from farm.libraries.snapshot import Snapshot
from farm.settings import Settings
from farm.store import runs, versions
from farm.store.database import Store
from farm.store.run_options import RunOptions
from farm.store.tables import Run

KEPT_HOSTS = 2


def _host_for(installation: Installation, options: RunOptions, settings: Settings) -> Host:
    kind = OperatorHost if installation.module == ASCENDC_ADAPTER else Host
    return kind(installation, options.configure, settings, options.timeout)


def new_host(snapshot: Snapshot, options: RunOptions, settings: Settings, *, is_replay: bool = False) -> Host:
    return _host_for(install(snapshot, settings, is_replay=is_replay), options, settings)


class Hosts:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._kept: dict[str, Host] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        while self._kept:
            self._kept.popitem()[1].stop()

    def new(self, version_id: int, options: RunOptions) -> Host:
        """A host of its own, which the caller stops."""
        version, settings = versions.get(self.store, version_id), self.store.settings
        snapshot, fetch = versions.recipe_of(version), partial(versions.snapshot_of, self.store, version)
        recipe = Recipe(snapshot, version.digest, versions.content_digest_of(version), fetch)
        watch = DependencyWatch(snapshot, settings, partial(versions.record_loaded, self.store, version))
        installation = install_recipe(recipe, watch, settings)
        return _host_for(installation, options, settings)

    def of_run(self, run: Run) -> list[Host]:
        """The host of the library under test, then the baseline's if there is one."""
        options = run.options
        sides = [run, runs.get(self.store, run.baseline_id)] if run.baseline_id else [run]
        hosts = []
        for side, one in enumerate(sides):
            key = json.dumps([side, one.version_id, options.configure, options.timeout])
            hosts.append(self._kept.pop(key) if key in self._kept else self.new(one.version_id, options))
            self._kept[key] = hosts[-1]
        while len(self._kept) > KEPT_HOSTS:
            self._kept.pop(next(iter(self._kept))).stop()
        for host in hosts:
            host.start()
        use_specs_of(run)
        return hosts


def use_specs_of(run: Run) -> None:
    """Makes the user's own operators of this run known in this thread, and forgets any other run's."""
    cases.use_specs(run.options.spec_files)
