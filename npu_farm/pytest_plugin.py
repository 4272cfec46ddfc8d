"""What pytest loads in every project that has the farm installed.

It has only the options. The plugin itself, `farm.pytest_plugin`, is loaded when there is a suite to run.
"""

from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any

import pytest

from npu_farm.packages import SharedNames

PLUGIN = "farm.pytest_plugin"
SUITE_FILES = (".farm.yaml", ".farm.yml", ".farm.json")

_names = SharedNames()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("npu-farm")
    group.addoption(
        "--farm-suite", action="append", default=[], help="A suite to run, as `farm run` takes it."
    )
    group.addoption(
        "--farm-lib", default="opsnn", help="The library under test, as `farm run --lib` takes it."
    )
    group.addoption("--farm-chip", default="910b2", help="The simulated chip.")


def _plugin(config: pytest.Config) -> Any:
    if not config.pluginmanager.has_plugin(PLUGIN):
        with _names.borrowed():
            config.pluginmanager.register(import_module(PLUGIN), PLUGIN)
    return config.pluginmanager.get_plugin(PLUGIN)


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("farm_suite"):
        _plugin(config)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not file_path.name.endswith(SUITE_FILES):
        return None
    collector: pytest.Collector = _plugin(parent.config).SuiteFile.from_parent(parent, path=file_path)
    return collector


def _names_for(node: pytest.Collector | pytest.Item) -> AbstractContextManager[None]:
    return _names.borrowed() if type(node).__module__.startswith(PLUGIN) else nullcontext()


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, object, object]:
    with _names_for(collector):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    with _names_for(item):
        return (yield)
