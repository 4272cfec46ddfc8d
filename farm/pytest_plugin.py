"""Turns a suite into pytest items: `pytest --farm-suite smoke --farm-lib .`, or files named `*.farm.yaml`.

`npu_farm.pytest_plugin` has the options, and loads this when there is a suite to run.
"""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

import cases
from farm.compare.gate import Answer
from farm.errors import LoadError, UsageError
from farm.reports import document
from farm.results.statuses import FAILING, UNCHECKED, Status
from farm.runs.on_demand import OnDemand, Planned

_FARM = pytest.StashKey[OnDemand]()
_SELECTED = pytest.StashKey[list[Planned]]()
_SUMMARY = pytest.StashKey[list[str]]()
_BROKEN_FILES = pytest.StashKey[list[str]]()


@contextmanager
def _ending_on_errors() -> Iterator[None]:
    try:
        yield
    except (LoadError, UsageError) as error:
        pytest.exit(str(error), returncode=pytest.ExitCode.USAGE_ERROR)


def _farm(config: pytest.Config) -> OnDemand:
    if _FARM not in config.stash:
        config.stash[_FARM] = OnDemand(config.getoption("farm_lib"), config.getoption("farm_chip"))
        config.add_cleanup(config.stash[_FARM].close)
    return config.stash[_FARM]


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    if isinstance(collector, pytest.Session):
        names = collector.config.getoption("farm_suite")
        report.result += [NamedSuite.from_parent(collector, name=name, nodeid=name) for name in names]
    return report


def pytest_sessionfinish(session: pytest.Session) -> None:
    if session.config.stash.get(_BROKEN_FILES, None):
        session.exitstatus = pytest.ExitCode.INTERRUPTED  # 2, as for any file that pytest cannot collect


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    if lines := [*config.stash.get(_SUMMARY, []), *config.stash.get(_BROKEN_FILES, [])]:
        terminalreporter.section("npu-farm")
        terminalreporter.line("\n".join(lines))


class SuiteFile(pytest.File):
    def collect(self) -> Iterator["CaseItem"]:
        return _items(self, str(self.path))


class NamedSuite(pytest.Collector):
    def collect(self) -> Iterator["CaseItem"]:
        return _items(self, self.name)


def _items(parent: pytest.Collector, name: str) -> Iterator["CaseItem"]:
    try:
        farm = _farm(parent.config)
        suite = cases.load_suite(name)
        planned = farm.plan(suite)
    except (cases.SuiteError, LoadError, UsageError) as error:
        raise parent.CollectError(str(error)) from None
    parent.config.stash.setdefault(_BROKEN_FILES, []).extend(map(str, suite.broken))
    for one in planned:
        case = one.case
        label = case.name or f"{one.number}-{case.cell.dtype}-{case.mode}"
        yield CaseItem.from_parent(parent, name=f"{case.op}[{label}]", planned=one)


class CaseItem(pytest.Item):
    def __init__(self, *, planned: Planned, **node: Any) -> None:
        super().__init__(**node)
        self.planned = planned

    @property
    def _selected(self) -> list[Planned]:
        """What `-k` and the like have left of all suites."""
        if _SELECTED not in self.session.stash:
            self.session.stash[_SELECTED] = [
                one.planned for one in self.session.items if isinstance(one, CaseItem)
            ]
        return self.session.stash[_SELECTED]

    def runtest(self) -> None:
        with _ending_on_errors():
            result = _farm(self.config).result_of(self.planned, self._selected)
        said = f"{result.status}: {result.message}"
        if result.status in UNCHECKED:
            pytest.skip(said)
        if result.status == Status.WAIVED:
            pytest.xfail(result.message)
        if result.status in FAILING:
            pytest.fail("\n".join([said, self.planned.case.describe(), *result.lines]), pytrace=False)

    def teardown(self) -> None:
        """After the last case, the gate has its say, so that nothing passes here that fails `farm run`."""
        if self.planned is not self._selected[-1]:
            return
        with _ending_on_errors():
            report = _farm(self.config).report(self._selected)
        verdict = report["verdict"]
        self.config.stash[_SUMMARY] = lines = [
            *report["notes"],
            *document.caveats(report),
            verdict["summary"],
        ]
        # A failing case has already failed its own item.
        if verdict["exit_status"] != Answer.PASS and not report["counts"].keys() & set(FAILING):
            found = [f"{one['id']}: {one['summary']}" for one in report["findings"]]
            pytest.fail("\n".join([*found, *lines]), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
